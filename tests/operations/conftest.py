import pytest


class User:
    """A confirm callback that gives one answer, and keeps what it was asked about."""

    def __init__(self, answer):
        self.answer = answer
        self.asked = []

    async def __call__(self, proposal):
        self.asked.append(proposal)
        return self.answer


@pytest.fixture
def agrees():
    return User(True)


@pytest.fixture
def declines():
    return User(False)
