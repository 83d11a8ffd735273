import sys

from swaw_async.client.entry import main

sys.exit(main())
