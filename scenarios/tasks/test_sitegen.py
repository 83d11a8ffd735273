import unittest

from sitegen import render


class RenderTest(unittest.TestCase):
    def test_title(self) -> None:
        self.assertIn("<h1>Tea &amp; cake</h1>", render("Tea & cake\n", "light"))

    def test_link(self) -> None:
        self.assertIn('<a href="hours.html">hours</a>', render("Home\nSee [hours].", "light"))
