import sys

from liftwise.cli.main import main

sys.exit(main())
