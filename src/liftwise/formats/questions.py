"""Read the text of queries and conditions, which use the formulas of `.mln`.

The letter case of variables and constants follows the model's own language.
"""

from liftwise.errors import Source
from liftwise.formats.formulas import MLN
from liftwise.formats.sizes import bare_sizes
from liftwise.formats.terms import TermParser
from liftwise.formats.tokens import Tokens
from liftwise.logic.formulas import Atom, Formula
from liftwise.logic.model import Model, Rule
from liftwise.logic.queries import Query
from liftwise.logic.typecheck import typecheck


def read_queries(text: str, model: Model) -> list[Query]:
    """Predicate names or formulas, with commas between."""
    queries = []
    for formula, source in _formulas(text, "--query", model):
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
        for formula, source in _formulas(text, "--given", model)
    ]


def _formulas(text: str, option: str, model: Model) -> tuple[tuple[Formula, Source], ...]:
    tokens = Tokens(text, option, MLN, first_line=0)
    parser = TermParser(tokens, model.naming)

    def located() -> tuple[Formula, Source]:
        start = tokens.position
        formula = bare_sizes(tokens) if option == "--query" else None
        return formula or parser.whole_formula(), tokens.source_since(start)

    formulas = parser.separated(located)
    tokens.skip(".")
    tokens.expect("end", "a connective", "Join formulas with ^, v, => or <=>.")
    return formulas
