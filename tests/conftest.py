import pytest

from bayescheck.cli import main


@pytest.fixture
def command(capsys):
    """Run `bayescheck ...` in this process, giving the exit status, standard output and standard error."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return stopped.value.code, *capsys.readouterr()

    return run
