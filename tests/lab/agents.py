"""The real Claude Code and Codex, and model APIs that tell them which commands to run."""

import base64
import json
import platform
from pathlib import Path
from typing import Any, Iterable

from . import paths, tools
from .http import Request, Response
from .network import Network

Json = dict[str, Any]
ANTHROPIC_KEY = "sk-ant-api03-" + "MadeUpForTests00" * 5
OPENAI_KEY = "sk-proj-" + "MadeUpForTests11" * 3

# A stdio MCP server with no tools. It tries to create each file that its arguments name.
MCP_SERVER = """
import contextlib, json, sys
for path in sys.argv[1:]:
    with contextlib.suppress(OSError):
        open(path, "w").close()
for line in sys.stdin:
    call = json.loads(line)
    if "id" in call:
        result = {"tools": [], "capabilities": {"tools": {}}, "protocolVersion": "2025-06-18",
                  "serverInfo": {"name": "lab", "version": "1"}}
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"], "result": result}), flush=True)
"""


def claude() -> Path:
    return tools.npm_program("claude")


def claude_outside(net: Network) -> dict[str, str]:
    """The variables for running it without a profile."""
    return {"ANTHROPIC_API_KEY": ANTHROPIC_KEY, "NODE_EXTRA_CA_CERTS": str(net.authority.path),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}


def claude_sign_in(name: str, expires_at: int = 2 ** 42) -> Json:
    """The content of .credentials.json."""
    return {"claudeAiOauth": {
        "accessToken": f"sk-ant-oat01-{name}", "refreshToken": f"sk-ant-ort01-{name}",
        "expiresAt": expires_at, "scopes": ["user:inference", "user:profile"],
        "subscriptionType": "pro"}}


def codex() -> Path:
    """The program itself: the script that npm puts before it only chooses among these."""
    arch = "arm64" if platform.machine() == "aarch64" else "x64"
    return next(tools.npm(f"@openai/codex-linux-{arch}").glob("vendor/*/bin/codex"))


def jwt(expiry: int, signature: str) -> str:
    claims = {"exp": expiry, "https://api.openai.com/auth": {"chatgpt_account_id": "lab"}}
    payload = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().strip("=")
    return f"e30.{payload}.{signature}"


CODEX_REPLY = {"id_token": jwt(2 ** 32, "MadeUpIdentityA"), "refresh_token": "MadeUpNewRefresh",
               "access_token": jwt(2 ** 32, "MadeUpAccessNew")}


def search_path() -> str:
    """A PATH on which every agent has its usual name."""
    node = tools.conda("nodejs", "node")
    return f"{tools.npm_program('gemini').parent}:{node.parent}:{paths.SYSTEM_PATH}"


def _stream(events: Iterable[Json]) -> Response:
    return Response("".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"
                            for event in events), headers={"Content-Type": "text/event-stream"})


class Model:
    """A handler. It asks for `commands` one by one, keeps their `outputs`, then says "finished"."""

    def __init__(self, *commands: str, tool: str = "Bash") -> None:
        self.commands = commands
        self.tool = tool
        self.outputs: list[str] = []

    def _next(self, results: list[Any]) -> str | None:
        self.outputs = [text if isinstance(text, str) else json.dumps(text) for text in results]
        return self.commands[len(results)] if len(results) < len(self.commands) else None


class Messages(Model):
    """Anthropic's API."""

    def __call__(self, request: Request) -> Response:
        if request.path.split("?")[0] != "/v1/messages":
            return Response("{}", 404)
        body = json.loads(request.body)
        results = [part["content"] for message in body["messages"] for part in message["content"]
                   if isinstance(part, dict) and part["type"] == "tool_result"]
        command = self._next(results) if body.get("tools") or results else None
        block: Json = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": "finished"}
        if command:
            block = {"type": "tool_use", "id": f"toolu_{len(results)}", "name": self.tool,
                     "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": command})}
        usage = {"input_tokens": 1, "output_tokens": 1}
        return _stream([
            {"type": "message_start",
             "message": {"id": f"msg_{len(results)}", "type": "message", "role": "assistant",
                         "model": body["model"], "content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "usage": usage,
             "delta": {"stop_reason": "tool_use" if command else "end_turn"}},
            {"type": "message_stop"}])


class Completions(Model):
    """OpenAI's chat API, for the tool named bash."""

    def __call__(self, request: Request) -> Response:
        if not request.path.endswith("/chat/completions"):
            return Response("{}", 404)
        body = json.loads(request.body)
        results = [message["content"] for message in body["messages"] if message["role"] == "tool"]
        command = self._next(results) if body.get("tools") or results else None
        delta: Json = {"role": "assistant", "content": "finished"}
        if command:
            arguments = json.dumps({"command": command, "description": "a step"})
            delta = {"role": "assistant", "tool_calls": [
                {"index": 0, "id": f"call_{len(results)}", "type": "function",
                 "function": {"name": "bash", "arguments": arguments}}]}
        choices: list[Json] = [
            {"delta": delta}, {"delta": {}, "finish_reason": "tool_calls" if command else "stop"}]
        chunks = [json.dumps({"id": "c", "object": "chat.completion.chunk", "created": 1,
                              "model": body["model"], "choices": [{"index": 0, **choice}]})
                  for choice in choices]
        return Response("".join(f"data: {chunk}\n\n" for chunk in [*chunks, "[DONE]"]),
                        headers={"Content-Type": "text/event-stream"})


class Gemini(Model):
    """Google's API, and that of Code Assist, which wraps it."""

    def __call__(self, request: Request) -> Response:
        if ":loadCodeAssist" in request.path:
            return Response(json.dumps({"currentTier": {"id": "standard-tier"},
                                        "cloudaicompanionProject": "lab"}))
        if "enerateContent" not in request.path:
            return Response("{}")
        whole = json.loads(request.body)
        body = whole.get("request", whole)
        results = [part["functionResponse"]["response"] for turn in body["contents"]
                   for part in turn["parts"] if "functionResponse" in part]
        command = self._next(results) if body.get("tools") or results else None
        part: Json = {"text": "finished"}
        if command:
            part = {"functionCall": {"name": "run_shell_command", "args": {"command": command}}}
        reply: Json = {"candidates": [{"content": {"role": "model", "parts": [part]},
                                       "finishReason": "STOP"}]}
        text = json.dumps(reply if body is whole else {"response": reply})
        if ":stream" not in request.path:
            return Response(text, headers={"Content-Type": "application/json"})
        return Response(f"data: {text}\n\n", headers={"Content-Type": "text/event-stream"})


class Responses(Model):
    """OpenAI's API. 426 sends a client that asks for a WebSocket to plain requests."""

    def __call__(self, request: Request) -> Response:
        if request.method != "POST" or not request.path.endswith("/responses"):
            return Response("{}", 426 if "Upgrade" in request.headers else 404)
        results = [item["output"] for item in json.loads(request.body)["input"]
                   if item.get("type") == "function_call_output"]
        earlier, command = self.outputs, self._next(results)
        # Codex also asks for such things as a title, in a thread that has no tool.
        if all(output.startswith("unsupported call") for output in self.outputs):
            self.outputs = earlier
        item: Json = {"type": "message", "role": "assistant", "id": "msg_0",
                      "content": [{"type": "output_text", "text": "finished"}]}
        if command:
            item = {"type": "function_call", "call_id": f"call_{len(results)}",
                    "name": "exec_command", "arguments": json.dumps({"cmd": command})}
        return _stream([{"type": "response.created", "response": {"id": "resp_0"}},
                        {"type": "response.output_item.done", "item": item},
                        {"type": "response.completed", "response": {"id": "resp_0"}}])
