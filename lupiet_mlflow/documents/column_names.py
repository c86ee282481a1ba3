"""The names under which hospitals export each role's column."""

import re
from collections.abc import Iterable

_WHEN = "(at|on|ts|time|date|datetime|timestamp|dttm|dtm|dt|tm|instant)+(utc|local)?"
_WHO = "(subject|patient|person|member|bene|pat|pt|nhs|medicalrecord)"
# Likeliest first. Each is matched against all the letters and digits of a name.
NAMES = {
    "case_id": [
        "caseid",
        "hadmid",
        "(icu)?stayid",
        "(encounter|admission|visit|episode|dialogue|conversation).*(id|key|no|number)",
        ".*csn(id)?",
    ],
    "group": [
        "group",
        f"({_WHO}|user)(durable)?(id|key|no|num|number)|subject|patient|person|user",
        ".*(mrn|empi)(id)?",
    ],
    "text": ["text", "(note|report)?(text|body|content)s?", "notes?|message|utterance|post"],
    "time": ["time", f"(chart|charted|note|document|doc|written|authored){_WHEN}|datetime|timestamp"],
    "available_time": [
        f"(note)?(avail|available|store|stored|signed|sign|filed|file|entry|entered|verified|released){_WHEN}"
    ],
    "start": [f"(icu)?intime|(icu|hosp|hospital)?(start|adm|admit|admitted|admission|admsn|arrival){_WHEN}"],
    "end_time": [f"(icu)?outtime|(icu|hosp|hospital)?(end|disch|dischrg|discharge|discharged){_WHEN}"],
    "outcome_time": [f"(outcome|death|died|deceased|event){_WHEN}|dod|(date|time)of(death|outcome|event)"],
    "prediction_time": [f"prediction{_WHEN}|asof({_WHEN})?"],
    "order": [
        "order",
        "(note|doc|document|turn|sentence|message)?(order|seq|sequence|position|idx|index)(num|no|number)?|turn",
    ],
    "split": ["split", "partition|subset"],
    "label": ["label", "outcome|target|y|class", "died|death|expired|deceased|.*mortality|.*expireflag|readmi.*"],
}
_WHO_IN_WORDS = r"(subject|patient|person|member|bene|pat|pt|nhs|medical_?record)_?(durable_?)?"
_DISGUISED = r"(_(id|hash|deid|anon|pseud|mask|enc)[a-z]*)?"
_PATIENT = re.compile(
    rf"(^|_)((mrn|empi|{_WHO_IN_WORDS}(id|key|number|name|mrn|#))\.?(_|$)|{_WHO_IN_WORDS}(no|num){_DISGUISED}\.?$)"
    r"|^patient$"
)


def named_like(role: str, columns: Iterable[str]) -> list[str]:
    """The columns that match the role's likeliest pattern, of those that any matches."""
    letters = {column: re.sub(r"[\W_]", "", column.casefold()) for column in columns}
    for pattern in NAMES[role]:
        if found := [column for column, name in letters.items() if re.fullmatch(pattern, name)]:
            return found
    return []


def is_patient_id(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\s_-]+", "_", name.strip())
    return bool(_PATIENT.search(words.casefold()))
