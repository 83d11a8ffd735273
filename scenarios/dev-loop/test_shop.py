import unittest

import shop


class ShopTest(unittest.TestCase):
    def test_the_migration_has_filled_the_stock(self):
        self.assertEqual(shop.stock(), {"apples": 3, "pears": 5})

    def test_the_page_lists_it(self):
        self.assertIn("3 apples\n", shop.page())
