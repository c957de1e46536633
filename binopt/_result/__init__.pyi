from ._ranking import SIGNS as SIGNS
from ._ranking import best_index as best_index
from ._ranking import near_optimal_places as near_optimal_places
from ._result import Result as Result
from ._result import summarize as summarize
from ._text import as_line as as_line
from ._text import facts_of as facts_of
from ._text import facts_table as facts_table
