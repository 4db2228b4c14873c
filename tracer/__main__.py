from tracer.command.main import main

raise SystemExit(main())
