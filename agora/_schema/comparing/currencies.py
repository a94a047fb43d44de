"""The currencies of ISO 4217 that a text mentions, by their codes or by their names."""

import functools
import re

#: Codes that are also words. They count only in capitals, and after "in".
_ALSO_WORDS = {"ALL", "AMD", "BAM", "BOB", "COP", "CUP", "GEL", "MAD", "MOP", "PEN", "PHP", "RON"}
_ALSO_WORDS |= {"RUB", "SOS", "SSP", "TOP", "TRY", "CRC", "STN", "SVC", "KGS", "BSD", "SAR", "MDL"}
_CODE = re.compile(r"(\b[Ii]n )?(?<![A-Za-z])([A-Za-z]{3})(?![A-Za-z])")
#: The names that are one word, and that mean nothing else.
_SHORT_NAMES = {"euro": "EUR", "yen": "JPY", "baht": "THB", "zloty": "PLN", "sterling": "GBP"}
_SHORT_NAMES |= {"forint": "HUF", "yuan": "CNY", "naira": "NGN", "rupiah": "IDR", "pence": "GBP"}


def currencies_in(text: str) -> set[str]:
    """Return the code of each currency in a text. A plain "dollars" is USD."""
    codes, by_name = _table()
    found = {
        code.upper()
        for after_in, code in _CODE.findall(text)
        if code.upper() in codes
        and (code.upper() not in _ALSO_WORDS or (after_in and code in codes))
    }
    words = [_singular(word) for word in re.findall(r"[^\W\d_]+", text.lower())]
    for length in (1, 2, 3):
        phrases = (" ".join(words[start : start + length]) for start in range(len(words)))
        found.update(by_name[phrase] for phrase in phrases if phrase in by_name)
    return found or ({"USD"} if "dollar" in words else set())


def _singular(word: str) -> str:
    return re.sub(r"(?<=kron)(er|or|e|a)$|s$", "", word)


@functools.cache
def _table() -> tuple[set[str], dict[str, str]]:
    """Return the codes, and the code for each name."""
    import iso4217

    # The others are metals, and codes for testing.
    currencies = [c for c in iso4217.Currency if c.exponent is not None]
    by_name = {
        " ".join(map(_singular, currency.currency_name.lower().split())): currency.code
        for currency in currencies
        if " " in currency.currency_name
    }
    return {currency.code for currency in currencies}, {**by_name, **_SHORT_NAMES}
