"""The dialog for passwords and passphrases."""

import asyncio

import pytest
from textual import events

from labctl.tui.dialogs.password import PasswordDialog, SecretField
from tests.tui.driving import tui

SECRET = "open " + "sesame"


async def ask(user):
    answer = asyncio.ensure_future(user.app.state.login.prompter.secret("Password for db1"))
    await user.sees("Password for db1", "type here")
    await user.until(lambda: isinstance(user.app.focused, SecretField))
    return answer


async def test_a_secret_is_typed_corrected_and_pasted_without_being_shown():
    async with tui() as user:
        answer = await ask(user)
        await user.press("x", "ctrl+u", "q", "T", "question_mark", "space", "y", "backspace")
        user.app.post_message(events.Paste("é[b] \nsecond line"))
        await user.sees("•" * 9, without=["qT?", "•" * 10])
        await user.press("enter")
        assert await answer == "qT? é[b] "

        answer = await ask(user)
        await user.enter_secret(SECRET)
        assert await answer == SECRET

        answer = await ask(user)
        await user.press("x", "escape")
        assert await answer is None


@pytest.mark.parametrize(("widget", "method"), [(SecretField, "update"), (PasswordDialog, "dismiss")])
async def test_a_crash_in_the_dialog_shows_no_secret(capfd, monkeypatch, widget, method):
    def fail(*_):
        raise RuntimeError("a fault")

    with pytest.raises(RuntimeError, match="a fault"):
        async with tui() as user:
            answer = await ask(user)
            monkeypatch.setattr(widget, method, fail)
            user.app.post_message(events.Paste(SECRET))
            user.app.post_message(events.Key("enter", "\r"))
            await user.until(lambda: user.app.return_code)
    answer.cancel()
    written = "".join(capfd.readouterr())
    assert "locals" in written
    assert "sesame" not in written
