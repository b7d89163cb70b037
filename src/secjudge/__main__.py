from secjudge.cli import main

raise SystemExit(main())
