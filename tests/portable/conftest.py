"""These tests run on every platform, so their modules are all Python."""

import pytest

pytest.register_assert_rewrite("tests.portable.programs")
