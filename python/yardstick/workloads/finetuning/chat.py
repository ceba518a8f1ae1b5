"""Each assistant turn as the prompt that the model would be given, and what it would have to generate.

Templates write a turn differently once another follows, move the system message, and open or close the
reasoning in their prompt. So each turn is rendered by itself, and no message's text is searched for.
"""

import json
import re
from datetime import date
from functools import cache
from itertools import takewhile
from typing import Any

from yardstick.plan import Json

Turn = tuple[str, str]  # the prompt, and what follows it

TODAY = date(2024, 7, 26)  # for templates that write the date; Llama 3.1's has this one
MARK = "yardstick7f3a9c"
REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")  # each template reads one of them
PIECES = re.compile(r"<[^<>]*>|.", re.DOTALL)  # a tag is never cut in two


class Chat:
    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer, self.ending = tokenizer, cache(self._ending)

    def turns(self, messages: list[Json]) -> list[Turn]:
        """In the first form of message that the template takes whole."""
        answers = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
        faults = []
        for form in ("objects", "json", "json and null", "parts"):
            try:
                return [self._turn(messages[: index + 1], form) for index in answers]
            except Exception as error:
                faults.append(error)
        raise faults[0]

    def _render(self, messages: list[Json], form: str, **flags: bool) -> str:
        chat = [_in_form(message, form) for message in messages]
        return self.tokenizer.apply_chat_template(chat, tokenize=False, strftime_now=TODAY.strftime, **flags)

    def _turn(self, messages: list[Json], form: str) -> Turn:
        *earlier, turn = messages
        inline, closed, answer = turn["content"].rpartition("</think>")
        reasoning = _reasoning(turn) or inline.split("<think>", 1)[-1].strip()
        apart = {"content": answer.lstrip(), "reasoning": reasoning} if closed else {}
        prompt, reply = self._split(earlier, turn | apart, form, bool(reasoning))
        if prompt.rstrip().endswith("<think>") and not ("</think>" in reply and _holds(reply, reasoning)):
            reply = f"{reasoning}</think>{reply.removeprefix('</think>')}"
        elif not _holds(reply, reasoning):  # the template has no field for it, so it stays in the text
            prompt, reply = self._split(earlier, turn, form, True)
            reply = reply if _holds(reply, reasoning) else inline + closed + reply
        parts = [("text", answer), ("reasoning", reasoning)]
        parts += [("tool call", call.get("function", call)["name"]) for call in turn.get("tool_calls", ())]
        for what, text in parts:
            if not _holds(reply, text):
                raise ValueError(f"it leaves out the {what} of message {len(messages)}")
        surplus, stop = self.ending(form, "tool" if turn.get("tool_calls") else "user")
        return prompt, reply.removesuffix(surplus).rstrip() + stop

    def _split(self, earlier: list[Json], turn: Json, form: str, thinks: bool) -> Turn:
        options = {"enable_thinking": True, "thinking": True} if thinks else {}

        def render(before: list[Json]) -> Turn:
            prompt = self._render(before, form, add_generation_prompt=True, **options)
            return prompt, self._render([*before, turn], form, **options)

        prompt, whole = asked, told = render(earlier)
        if not whole.startswith(prompt):  # then compare only what follows the message before
            marked = [*earlier[:-1], earlier[-1] | {"content": earlier[-1]["content"] + MARK}]
            asked, told = (text[text.rindex(MARK) :] for text in render(marked))
        return prompt, told[len(asked if told.startswith(asked) else _shared(asked, told)) :]

    def _ending(self, form: str, following: str) -> tuple[str, str]:
        """What the template writes after the model would have stopped, and the stop that it leaves out."""
        eos = self.tokenizer.eos_token

        def after_answer(*roles: str) -> str:
            chat = [{"role": "user", "content": "?"}, {"role": "assistant", "content": MARK}]
            chat += [{"role": role, "content": "?"} for role in roles]
            return self._render(chat, form).rpartition(MARK)[2]

        if not (last := after_answer()).strip():  # GLM's models stop by opening the next message
            opening = PIECES.findall(after_answer(following).lstrip())[0]
            return "", opening if opening in self.tokenizer.added_tokens_encoder else eos
        try:
            closing = "".join(_shared(last, after_answer("user")).partition(eos)[:2]).rstrip()
        except Exception:  # a template for one turn only
            closing = ""
        return last[len(closing) :] if closing else "", ""


def _reasoning(message: Json) -> str:
    return next(filter(None, map(message.get, REASONING_KEYS)), "")


def _in_form(message: Json, form: str) -> Json:
    """Most templates take a call's arguments as an object, some as JSON, and some all text as parts."""
    message = message | dict.fromkeys(REASONING_KEYS if _reasoning(message) else (), _reasoning(message))
    if calls := message.get("tool_calls"):
        message["tool_calls"] = [{"type": "function"} | call | _function(call, form) for call in calls]
        if form == "json and null":
            message["content"] = message["content"] or None
    if form == "parts":
        message["content"] = [{"type": "text", "text": message["content"]}]
    return message


def _function(call: Json, form: str) -> Json:
    function = call.get("function", call)
    given = function.get("arguments") or {}
    arguments = json.loads(given) if isinstance(given, str) else given
    written = json.dumps(arguments, ensure_ascii=False) if "json" in form else arguments
    return {"function": {"name": function["name"], "arguments": written}}


def _shared(one: str, other: str) -> str:
    pairs = zip(PIECES.findall(one), PIECES.findall(other), strict=False)
    return "".join(piece for piece, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _holds(reply: str, text: str) -> bool:
    """Templates trim and fold white space."""
    return "".join(text.split()) in "".join(reply.split())
