"""The names under which hospitals export each role's column."""

import re
from collections.abc import Iterable

from lupiet_mlflow.files.headers import fold

_WHEN = "(at|on|ts|time|date|datetime|timestamp|dttm|dtm|dt|tm|instant)+(utc|local)?"
_WHO = "(subject|patient|person|member|bene|pat|pt|nhs|medicalrecord)"
# Likeliest first. Each is matched against all the letters and digits of a name.
NAMES = {
    "case_id": [
        "caseid",
        "hadmid",
        "(icu)?stayid",
        "(encounter|admission|visit|episode|spell|dialogue|conversation).*(id|key|no|number)",
        "(?!note).*csn(id)?",
    ],
    "group": [
        "group",
        f"({_WHO}|user)(durable)?(id|key|no|num|number)|subject|patient|person|user",
        ".*(mrn|empi)(id)?",
        "hospital(no|num|number)",
    ],
    "text": ["text", "(note|report)?(text|body|content)s?", "notes?|message|utterance|post"],
    "time": ["time", f"(chart|charted|note|document|doc|written|authored){_WHEN}|datetime|timestamp"],
    "available_time": [
        f"(note)?(avail|available|store|stored|signed|sign|filed|file|entry|entered|verified|released){_WHEN}"
    ],
    "start": [f"(icu)?intime|(icu|hosp|hospital)?(start|adm|admit|admitted|admission|admsn|arrival){_WHEN}"],
    "end_time": [f"(icu)?outtime|(icu|hosp|hospital)?(end|disch|dischrg|discharge|discharged){_WHEN}"],
    "outcome_time": [f"(outcome|death|died|deceased|event){_WHEN}|dod(hosp|ssn)?|(date|time)of(death|outcome|event)"],
    "prediction_time": [f"prediction{_WHEN}|asof({_WHEN})?"],
    "order": [
        "order",
        "(note|doc|document|turn|sentence|message)?(order|seq|sequence|position|idx|index)(num|no|number)?|turn",
    ],
    "note_id": [
        "notecsn(id)?",
        "(note|doc|document|report|text)(id|key|no|num|number)",
        "(orderproc|order|event|result)id",
    ],
    "line": ["(note|text|report)?line(no|nr|num|nbr|number|seq)?|blobseq(num)?"],
    "split": ["split", "partition|subset"],
    "label": ["label", "outcome|target|y|class", "died|death|expired|deceased|.*mortality|.*expireflag|readmi.*"],
}
# Last of all, a name may have one of these words beside a word for a time, among any others.
_EVENT_WORDS = {
    "available_time": "avail(able|ability)?|stored?|(co)?signed|filed|filing|finali[sz]ed|entered|verified|released",
    "start": "(visit|encounter|stay|episode)_start|admit(ted)?|admission|admsn",
    "end_time": "(visit|encounter|stay|episode)_end|disch(rg)?|discharged?",
    "outcome_time": "outcome|death|died|deceased",
}
_TIME_WORD = "(date|time|datetime|timestamp|instant|inst|dttm|dtm|dt|ts|at)"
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
    if role not in _EVENT_WORDS:
        return []
    event = f"({_EVENT_WORDS[role]})"
    pattern = rf"(^|_)({event}(_.*_|_)?{_TIME_WORD}|(date|time|dt)_(of_)?{event})(_|$)"
    return [column for column in letters if re.search(pattern, _in_words(column))]


def is_as_of(name: str) -> bool:
    return bool(re.fullmatch(f"asof({_WHEN})?", fold(name)))


def _in_words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\s_-]+", "_", name.strip()).casefold()


def is_named_as_a_date(name: str) -> bool:
    """`time` alone is not enough, as in a prothrombin time."""
    return _in_words(name).rpartition("_")[2] in ("date", "datetime", "dttm", "timestamp")


def is_patient_id(name: str) -> bool:
    return bool(_PATIENT.search(_in_words(name)))
