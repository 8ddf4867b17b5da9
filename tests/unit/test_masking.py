"""Masking of credentials. The tokens are generated, and belong to no account."""

import random
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pgmind.importers.masking import MASK, mask_secrets


def generate_token(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


TOKENS = {
    "github": f"ghp_{generate_token(36)}",
    "anthropic": f"sk-ant-api03-{generate_token(93)}AA",
    "openai": f"sk-proj-{generate_token(48)}",
    "stripe": f"sk_live_{generate_token(24)}",
    "google": f"AIza{generate_token(35)}",
    "aws": f"AKIA{generate_token(16, string.ascii_uppercase + '234567')}",
}


@pytest.mark.parametrize("provider", TOKENS)
@pytest.mark.parametrize("template", ["{}", "Use {}.", "Café ({}), then", "**{}**", "密钥是{}。", "`{}`"])
def test_token_is_masked_within_prose(provider, template):
    assert mask_secrets(template.format(TOKENS[provider])) == template.format(MASK)


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("postgres://ann:{}@db/app", "hunter2"),
        ("redis://:{}@cache:6379", "p@ss,word"),
        ("Authorization: Bearer {}", generate_token(40)),
        ("export BILLING_API_KEY={}", generate_token(32)),
        ("My token is {}.", generate_token(30)),
        ("aws_secret_access_key = {}", generate_token(40)),
    ],
)
def test_secret_is_masked_by_its_context(template, secret):
    assert mask_secrets(template.format(secret)) == template.format(MASK)


@pytest.mark.parametrize("end_line", ["", "-----END RSA PRIVATE KEY-----"])
def test_private_key_is_masked(end_line):
    body = generate_token(64)
    masked = mask_secrets(f"Key:\n-----BEGIN RSA PRIVATE KEY-----\n{body}\n{body}\n{end_line}\nThanks")
    assert body not in masked and masked.startswith("Key:") and masked.endswith("Thanks")


@pytest.mark.parametrize(
    "text",
    [
        "Commit 9f3c2ab7d1e04c55a1b2c3d4e5f60718293a4b5c fixed ERR_CONN_RESET",
        "The password is required; token = get_access_token_from_cache()",
        "Open https://example.com:8443/a@b or mail ann@example.com",
        "Request 3f2b8c1e-7a4d-4e5f-9b6a-1c2d3e4f5a6b used sk-learn",
    ],
)
def test_ordinary_text_is_unchanged(text):
    assert mask_secrets(text) == text


@given(st.text(max_size=20), st.text(max_size=20), st.sampled_from(list(TOKENS.values())))
def test_token_is_masked_between_any_texts(before, after, token):
    assert token not in mask_secrets(f"{before} {token} {after}")
