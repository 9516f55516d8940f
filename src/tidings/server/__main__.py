import sys

from tidings.server import main

sys.exit(main({}))
