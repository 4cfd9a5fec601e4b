#!/usr/bin/env python
import os
import sys

from thaipo.cli import main

if __name__ == "__main__":
    if sys.argv[1:2] == ["test"]:
        os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    main()
