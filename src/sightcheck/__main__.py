import sys

from sightcheck.cli import main

sys.exit(main())
