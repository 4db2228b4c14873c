from blocks.command.main import main

raise SystemExit(main())
