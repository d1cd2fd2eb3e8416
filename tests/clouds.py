"""Stand-ins for Vertex AI and Amazon Bedrock. They check requests as `tests.providers` do."""

import base64
import functools
import json
import struct
import zlib

from tests.providers import KEY, Anthropic, Gemini, StandIn, pieces, whole
from tests.servers import Raw, Server

PROJECT = r"/v1/projects/[\w-]+/locations/[\w-]+/publishers"
IN_PROJECT = {"project": "shop", "api_key": lambda: KEY}
AWS_SECRET = "secret-of-the-test"


class VertexGemini(Gemini):
    path = rf"{PROJECT}/google/models/[\w.-]+:(generateContent|streamGenerateContent\?alt=sse)"
    key_header, place = "authorization", IN_PROJECT


class VertexClaude(Anthropic):
    path = rf"{PROJECT}/anthropic/models/[\w.@-]+:(rawPredict|streamRawPredict)"
    place = IN_PROJECT

    def problem_with(self, body):
        body = dict(body)
        version = body.pop("anthropic_version", None)
        if "model" in body or not version:
            return "anthropic_version is required, and model is not permitted"
        if bool(body.get("stream")) != self.paths[-1].endswith("streamRawPredict"):
            return "The method does not fit the request"
        del self.headers[-1]["anthropic-version"]
        self.headers[-1]["anthropic-version"] = version.replace("vertex-2023-10-16", "2023-06-01")
        return super().problem_with({**body, "model": self.model})


@functools.cache
def _converse_shape():
    import botocore.session

    service = botocore.session.Session().get_service_model("bedrock-runtime")
    return service.operation_model("Converse").input_shape


def frame(kind, payload, *, failure=False):
    """One message of an AWS event stream."""
    family = "exception" if failure else "event"
    named = {":message-type": family, f":{family}-type": kind, ":content-type": "application/json"}
    head = b"".join(
        struct.pack(f">B{len(k)}sBH{len(v)}s", len(k), k.encode(), 7, len(v), v.encode())
        for k, v in named.items()
    )
    data = json.dumps(payload).encode()
    lengths = struct.pack(">II", 16 + len(head) + len(data), len(head))
    message = lengths + struct.pack(">I", zlib.crc32(lengths)) + head + data
    return message + struct.pack(">I", zlib.crc32(message))


def frames(*encoded):
    return Raw(b"".join(encoded), content_type="application/vnd.amazon.eventstream")


class Bedrock(StandIn, Server):
    """It checks a signature if there is one. A reply may give `thinking` to go before its text."""

    path, model = r"/model/[^/]+/converse(-stream)?", "global.anthropic.claude-sonnet-5-5"
    base_url, place = property(lambda self: self.host), {"region": "eu-west-1"}

    def problem_with(self, body):
        from botocore.validate import ParamValidator

        report = ParamValidator().validate({"modelId": "m", **body}, _converse_shape())
        if report.has_errors():
            return report.generate_report()
        blocks = [block for turn in body["messages"] for block in turn["content"]]
        if any("toolUse" in block for block in blocks) and "toolConfig" not in body:
            return "The toolConfig field must be defined when using toolUse and toolResult blocks"
        names = [block["document"]["name"] for block in blocks if "document" in block]
        if len(set(names)) < len(names) or any("." in name for name in names):
            return "A document's name is repeated, or holds other characters"
        return self._problem_with_signature() or self._problem_with_turns(body["messages"])

    def _problem_with_signature(self):
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.credentials import Credentials

        headers = self.headers[-1]
        scheme, _, given = (headers["authorization"] or "").partition(" ")
        if scheme == "Bearer":
            return None
        fields = dict(field.split("=") for field in given.split(", "))
        key, _, region, service, _ = fields["Credential"].split("/")
        signed = {name: headers[name] for name in fields["SignedHeaders"].split(";")}
        request = AWSRequest("POST", self.host + self.paths[-1], signed, self.last_body)
        request.context["timestamp"] = headers["x-amz-date"]
        signer = SigV4Auth(Credentials(key, AWS_SECRET), "bedrock", "eu-west-1")
        to_sign = signer.string_to_sign(request, signer.canonical_request(request))
        is_right = signer.signature(to_sign, request) == fields["Signature"]
        return None if is_right and (region, service) == ("eu-west-1", "bedrock") else "Unsigned"

    def _problem_with_turns(self, turns):
        waiting = []
        for index, turn in enumerate(turns):
            blocks = turn["content"]
            if turn["role"] != ("user", "assistant")[index % 2] or not blocks:
                return "A conversation must alternate between user and assistant roles"
            results = [block["toolResult"] for block in blocks if "toolResult" in block]
            if sorted(result["toolUseId"] for result in results) != sorted(waiting):
                return "Expected toolResult blocks"
            inner = [block for result in results for block in result["content"]]
            if any(not block.get("text", "x").strip() for block in [*blocks, *inner]):
                return "The text field in the ContentBlock object is blank"
            waiting = [block["toolUse"]["toolUseId"] for block in blocks if "toolUse" in block]
        return None

    def cut(self, text):
        return frames(frame("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": text}}))

    def encode(self, message, body):
        blocks = [{"text": message["content"]}] if message.get("content") else []
        if message.get("thinking"):
            thought = {"text": message["thinking"], "signature": base64.b64encode(b"ok").decode()}
            blocks.insert(0, {"reasoningContent": {"reasoningText": thought}})
        for call in message.get("tool_calls", ()):
            name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
            blocks.append({"toolUse": {"toolUseId": call["id"], "name": name, "input": arguments}})
        names = {"tool_calls": "tool_use", "length": "max_tokens", "stop": "end_turn"}
        finish = message.get("finish", "stop")
        ending = {"stopReason": {**names, "content_filter": "content_filtered"}.get(finish, finish)}
        usage = {
            "inputTokens": 10,
            "outputTokens": 3,
            "totalTokens": 13,
            **message.get("usage", {}),
        }
        counts = {"usage": usage, "metrics": {"latencyMs": 1}}
        if not self.paths[-1].endswith("stream"):
            output = {"message": {"role": "assistant", "content": blocks}}
            return whole({"output": output, **ending, **counts})
        return frames(
            frame("messageStart", {"role": "assistant"}),
            *(part for index, block in enumerate(blocks) for part in self._block(index, block)),
            frame("messageStop", ending),
            frame("metadata", counts),
        )

    def _block(self, index, block):
        at = {"contentBlockIndex": index}
        deltas = [{"text": piece} for piece in pieces(block.get("text", ""))]
        if call := block.get("toolUse"):
            start = {"toolUse": {"toolUseId": call["toolUseId"], "name": call["name"]}}
            yield frame("contentBlockStart", {**at, "start": start})
            deltas = [{"toolUse": {"input": piece}} for piece in pieces(json.dumps(call["input"]))]
        elif thought := block.get("reasoningContent", {}).get("reasoningText"):
            deltas = [{"reasoningContent": {key: value}} for key, value in thought.items()]
        yield from (frame("contentBlockDelta", {**at, "delta": delta}) for delta in deltas)
        yield frame("contentBlockStop", at)


CLOUD_STAND_INS = {"vertex": VertexGemini, "vertex:claude": VertexClaude, "bedrock": Bedrock}
