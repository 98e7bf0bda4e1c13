"""Hide what looks like a credential and was never marked secret, in reports and in error messages.

It is a guess from names and shapes. What only names a secret, such as `existingSecret`, stays readable.
"""

import re
from base64 import b64decode, b64encode
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from .base import SECRET_PLACEHOLDER

_WORD = (
    r"(?:(?<!\bno)pass(?:word|wd|phrase)|(?<![a-z])(?:pass|pw|pat|pepper|salt|sas)|pwd|secret|token|creds"
    r"|credentials?|authorization|dsn|connection[_.-]?string|dockerconfigjson|client-key-data"
    r"|(?:private|api|app|access|account|secret|licen[sc]e|routing|service|integration|encryption|signing"
    r"|master|auth|ssh|tls|fernet|shared|client|wandb)[_.-]?key(?:[_.-]?(?:base|id))?)"
)
_KEY = re.compile(
    rf"(?i)(?:{_WORD}|kubeconfig|hook[_-]?url|api_url)s?(?:[_.-]?(?:\d+|hash|b(?:ase)?64|value))?$"
    r"|(?-i:[a-z](?:Pass|Pw)$|[A-Z0-9]_KEY$|_AUTH$)"
)
# Keys that name a secret, or set how one is used.
_REFERENCE = re.compile(
    r"(?i)^(?:existing\w*|\w*pull_?secrets?|(?:tls|envFrom)Secrets?|httpTokens|(?:secret_?)?name|namespace|key"
    r"|path|type|audience|expirationSeconds|defaultMode)$|(?:ref|file|path)$"
)
_FLAG = re.compile(rf"(?i)--?[\w.-]*?{_WORD}")

# A value, unless it is a variable, a placeholder, a switch or hidden already.
_REAL = r"""(?!\\?["']?(?:[$`{(\[<]|(?:true|false|null|JOIN_TOKEN)\b))"""
_VALUE = rf"""{_REAL}(?P<it>"[^"\n]+"|'[^'\n]+'|(?:\\?["'])?[^\s"'\\][^\s"']*)"""
_IN_TEXT = (
    r"(?s)PRIVATE KEY(?: BLOCK)?-----(?P<it>.+?)(?=-----END|\Z)",
    r"://(?P<it>[^/\s:@$]*:[^/\s$][^/\s]*|(?!git@|\[secret)[^/\s:@$]+)@",
    r"(?i)(?:hooks\.slack\.com|discord(?:app)?\.com/api/webhooks|webhook\.office\.com|hc-ping\.com"
    r"|hooks\.zapier\.com|api\.telegram\.org)/(?P<it>[^\s\"'\\]+)",
    r"(?i)[?&](?:sig|signature|x-amz-signature|key|code|auth)=(?P<it>[^\s&\"'$]+)",
    rf"(?:(?i:authorization)\W{{1,6}}(?i:basic|token|bearer)|\bBearer) +{_VALUE}",
    # In YAML, a block under the key, or else the rest of the line.
    rf"(?im)^(?P<indent> *)[\w.-]{{0,80}}?{_WORD}: *[|>][-+]?\n(?P<it>(?:(?P=indent) +.*\n?)+)",
    rf"(?im)^[ -]*(?!existing)[\w.-]{{0,80}}?{_WORD}(?<!pullsecret) *(?::| =) +{_REAL}(?P<it>[^\s|>].*)",
    rf"""(?i){_WORD}(?<!existingsecret)(?<!:secret)(?:=|\\?["'] *: *|:(?=[^\s/:=?+-])){_VALUE}""",
    rf"""(?i)(?:password|token|api[_-]?key)(?:: +| += +)(?=\S*[\d_"']){_VALUE}""",
    rf"[A-Z0-9]_KEY={_VALUE}",
    rf"(?i)(?<![\w-])--[\w.-]{{0,40}}?{_WORD} +(?!-){_VALUE}",
    rf"(?:\blogin\b[^\n|;&]{{0,200}}? -p|sshpass -p|wandb login|aws_secret_access_key) +(?!-){_VALUE}",
    r"\bcurl\b[^\n|;&]{0,200}? (?:-u|--user) +[\"']?[^\s:$]+:(?P<it>[^\s\"'$]+)",
    rf"\b(?:echo|printf)(?: +-n| +'?%s'?)? +{_VALUE} *\|[^\n|]{{0,200}}(?:-stdin|chpasswd|--with-token)",
    # Tokens that their issuers give a prefix.
    r"(?<![\w+/-])(?P<it>(?:hf_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|sk-|sk_live_|nvapi-|AIza|dckr_pat_"
    r"|pypi-|pul-|tskey-|glsa_)[\w-]{20,}|(?:AKIA|ASIA)[A-Z0-9]{16}\b|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*"
    r"|\$2[aby]\$\d\d\$[\w./]{53})",
)


@lru_cache(maxsize=1024)
def hide_text(text: str) -> str:
    """The text, with `[secret]` for each credential in it."""
    for pattern in _IN_TEXT:
        text = re.sub(pattern, _without_value, text)
    return text


def hide(value: Any, *, secret: bool = False) -> Any:
    """A copy of JSON data with its credentials hidden. `secret` says that its own key names one."""
    if isinstance(value, Mapping):
        return {
            key: _hide_boot_script(item)
            if key == "userData"
            else hide(item, secret=is_secret(key, value, secret))
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        flags = [False, *(isinstance(item, str) and bool(_FLAG.fullmatch(item)) for item in value)]
        return [hide(item, secret=secret or flag) for item, flag in zip(value, flags, strict=False)]
    if value is None or isinstance(value, bool) or value in ("", "true", "false", "[unknown]"):
        return value
    if secret:
        return SECRET_PLACEHOLDER
    return hide_text(value) if isinstance(value, str) else value


def is_secret(key: object, holder: Mapping[Any, Any], inherited: bool = False) -> bool:
    """Whether a map's entry is a credential: by its key, or for an environment variable by its name."""
    name = str(holder.get("name", key) if key == "value" else key)
    if key == "key" and not holder.keys() & {"name", "secretName", "path", "operator", "effect", "value"}:
        return inherited
    if key in ("data", "stringData") and holder.get("kind") == "Secret":
        return True
    return (inherited or bool(_KEY.search(name))) and not _REFERENCE.search(name)


def _without_value(match: re.Match[str]) -> str:
    whole, (start, end) = match.string, match.span("it")
    line_end = "\n" if match["it"].endswith("\n") else ""
    return f"{whole[match.start() : start]}{SECRET_PLACEHOLDER}{line_end}{whole[end : match.end()]}"


def _hide_boot_script(value: Any) -> Any:
    """A launch template takes it in base64, which hides nothing."""
    with suppress(TypeError, ValueError):
        return b64encode(hide_text(b64decode(value, validate=True).decode()).encode()).decode()
    return hide(value)
