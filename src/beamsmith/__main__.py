"""Run the command as `python -m beamsmith`."""

from beamsmith.cli import main

if __name__ == "__main__":
    main()
