"""Read the text of queries and conditions, which use the formulas of `.mln`."""

from liftwise.errors import Source
from liftwise.formats.formulas import MLN, FormulaParser
from liftwise.formats.tokens import Tokens
from liftwise.logic.formulas import Atom, Formula
from liftwise.logic.model import Model, Rule
from liftwise.logic.queries import Query
from liftwise.logic.typecheck import typecheck


def read_queries(text: str, model: Model) -> list[Query]:
    """Predicate names or formulas, with commas between."""
    queries = []
    for formula, source in _formulas(text, "--query"):
        is_name = isinstance(formula, Atom) and formula.predicate == source.text
        if is_name and (predicate := model.predicate(source.text, source)).types:
            queries.append(Query.of_predicate(predicate, source))
        else:
            queries.append(Query(typecheck(formula, model, source), source))
    return queries


def read_conditions(text: str, model: Model) -> list[Rule]:
    """Formulas with commas between. Free variables hold for every object, as in a hard rule."""
    return [
        Rule(typecheck(formula, model, source), source)
        for formula, source in _formulas(text, "--given")
    ]


def _formulas(text: str, option: str) -> tuple[tuple[Formula, Source], ...]:
    tokens = Tokens(text, option, MLN, first_line=0)
    parser = FormulaParser(tokens)

    def located() -> tuple[Formula, Source]:
        start = tokens.position
        return parser.formula(), tokens.source_since(start)

    formulas = parser.separated(located)
    tokens.skip(".")
    tokens.expect("end", "a connective", "Join formulas with ^, v, => or <=>.")
    return formulas
