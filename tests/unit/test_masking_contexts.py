"""Credentials that only their context identifies."""

import pytest

from pgmind.importers.masking import MASK, mask_secrets

TOKEN = "q7Zr2LmX9vBt4KcW8nHd3YsF6gJp1AeU5oRi0TxN"


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("mysql://root:{}@db.example.com/shop", "p@ss/w0rd#x"),
        ("https://{}@example.com/shop.git", TOKEN),
        ("jdbc:postgresql://db/shop?user=ann&password={}&ssl=true", "hunter2"),
        ("Server=db;Pwd={};Encrypt=true", "hunter2"),
        ("DB_PASSWORD={} make run", "hunter2!"),
        ('SECRET_KEY = "{}"', f"{TOKEN}!#(tail"),
        ("AccountKey={};", f"{TOKEN}=="),
        ("**API key:** `{}`", TOKEN),
        ("SIGNING_KEY={}", TOKEN),
        ("Use {} here", f"pgm_{'3d' * 32}"),
        ("Use {} here", f"hf_{TOKEN[:34]}"),
    ],
)
def test_secret_is_masked_entirely(template, secret):
    assert mask_secrets(template.format(secret)) == template.format(MASK)


def test_unlabelled_aws_secret_is_masked_after_its_access_key():
    assert mask_secrets(f"AKIA{'Q7ZR' * 4} / {TOKEN}") == f"{MASK} / {MASK}"


@pytest.mark.parametrize(
    "text",
    [
        "http://localhost:3000/@ann",
        "ssh://git@example.com/shop.git",
        "DB_PASSWORD=$PASSWORD",
        "connect(password=password, primary_key=customer_identifier)",
        "Call hf_hub_download with max_tokens=4000",
    ],
)
def test_text_without_secret_is_unchanged(text):
    assert mask_secrets(text) == text
