"""What differs between the five languages, as data: their node types, and a query for names.

A query captures each `@name` that a scope binds, with the `@value` or type that it is given, each
`@field` likewise, each `@defined` function with its `@container`, and each `@import`.
"""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Language, Query


class Grammar(NamedTuple):
    name: str
    ecosystem: str
    suffixes: tuple[str, ...]
    dialects: tuple[str, ...]
    """Languages near enough for the grammar to find their uses, though not to be sure of them."""
    query: str
    scopes: tuple[str, ...]
    members: dict[str, tuple[str | int, str | int]]
    """For `a.b`: the fields, or the places among the named children, of `a` and `b`."""
    calls: dict[str, str]
    """The field that is called. A Java call is a member too."""
    wrappers: dict[str, str | int]
    """Nodes that stand for one child, as `&x` and `(x)` do."""
    binds_in_order: bool = True
    """A local name has its outer meaning until it is declared."""


GO = Grammar(
    "go",
    "golang",
    (".go",),
    (),
    """
    (import_spec) @import
    (short_var_declaration left: (_ . (identifier) @name) right: (_ . (_) @value))
    (short_var_declaration left: (_ (_) (identifier) @name))
    (range_clause left: (_ (identifier) @name))
    (var_spec name: (identifier) @name type: (_) @value)
    (var_spec name: (identifier) @name !type value: (_ . (_) @value))
    (const_spec name: (identifier) @name)
    (parameter_declaration name: (identifier) @name type: (_) @value)
    (type_alias name: (_) @name type: (_) @value)
    (field_declaration name: (_) @field type: (_) @value)
    (function_declaration name: (_) @defined @name)
    (method_declaration receiver: (_ (_ type: (_) @container)) name: (_) @defined)
    """,
    (
        *("function_declaration", "method_declaration", "func_literal", "function_type"),
        *("method_elem", "block", "if_statement", "for_statement", "expression_case", "type_case"),
    ),
    {"selector_expression": ("operand", "field"), "qualified_type": ("package", "name")},
    {"call_expression": "function"},
    {
        **dict.fromkeys(("parenthesized_expression", "pointer_type"), 0),
        **dict.fromkeys(("composite_literal", "type_assertion_expression", "generic_type"), "type"),
        "unary_expression": "operand",
    },
)
PYTHON = Grammar(
    "python",
    "pypi",
    (".py", ".pyw"),
    (".pyx",),
    """
    [(import_statement) (import_from_statement)] @import
    (assignment left: (identifier) @name !type right: (_) @value)
    (assignment left: (identifier) @name type: (_) @value)
    (assignment left: (attribute attribute: (_) @field) right: (_) @value)
    (as_pattern . (_) @value alias: (_ (identifier) @name))
    (named_expression name: (_) @name value: (_) @value)
    [(pattern_list (identifier) @name) (tuple_pattern (identifier) @name)]
    [(for_statement left: (identifier) @name) (for_in_clause left: (identifier) @name)]
    [(parameters (identifier) @name) (lambda_parameters (identifier) @name)]
    (default_parameter name: (identifier) @name)
    (typed_parameter . (identifier) @name type: (_) @value)
    (typed_default_parameter name: (identifier) @name type: (_) @value)
    (function_definition name: (_) @defined @name)
    (class_definition name: (_) @defined @name)
    """,
    ("function_definition", "lambda", "class_definition"),
    {"attribute": ("object", "attribute")},
    {"call": "function"},
    dict.fromkeys(("parenthesized_expression", "await", "type"), 0),
    binds_in_order=False,
)
JAVA = Grammar(
    "java",
    "maven",
    (".java",),
    (".kt", ".scala", ".groovy"),
    """
    (import_declaration) @import
    (_ type: (_) @value declarator: (variable_declarator name: (_) @name !value))
    ((_ type: (_) @value declarator: (variable_declarator name: (_) @name value: (_)))
     (#not-eq? @value "var"))
    ((_ type: (_) @type declarator: (variable_declarator name: (_) @name value: (_) @value))
     (#eq? @type "var"))
    (field_declaration type: (_) @value declarator: (variable_declarator name: (_) @field))
    (formal_parameter type: (_) @value name: (_) @name)
    (resource type: (_) @value name: (_) @name)
    (enhanced_for_statement type: (_) @value name: (_) @name)
    (method_declaration name: (_) @defined body: (_))
    (class_declaration name: (_) @defined @name)
    """,
    ("method_declaration", "constructor_declaration", "lambda_expression", "block", "class_body"),
    {
        "field_access": ("object", "field"),
        "method_invocation": ("object", "name"),
        "method_reference": (0, -1),
        "scoped_type_identifier": (0, -1),
    },
    {"method_invocation": "name", "object_creation_expression": "type"},
    {"parenthesized_expression": 0, "generic_type": 0, "cast_expression": "type"},
    binds_in_order=False,
)
JAVASCRIPT = Grammar(
    "javascript",
    "npm",
    (".js", ".mjs", ".cjs", ".jsx"),
    (".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte"),
    """
    [(import_statement source: (_)) (export_statement source: (_))] @import
    ((call_expression function: (_) @loader arguments: (_ . (string))) @import
     (#any-of? @loader "require" "import"))
    (variable_declarator name: (identifier) @name value: (_) @value)
    (assignment_expression left: (identifier) @name right: (_) @value)
    (variable_declarator
      name: (object_pattern
        [(shorthand_property_identifier_pattern) @name @member
         (pair_pattern key: (_) @member value: (identifier) @name)])
      value: (_) @value)
    (assignment_expression left: (member_expression property: (_) @field) right: (_) @value)
    [(formal_parameters (identifier) @name) (arrow_function parameter: (_) @name)]
    (formal_parameters (object_pattern (shorthand_property_identifier_pattern) @name))
    (function_declaration name: (_) @defined @name)
    (class_declaration name: (_) @defined @name)
    (method_definition name: (_) @defined)
    """,
    ("function_declaration", "function_expression", "arrow_function", "method_definition"),
    {"member_expression": ("object", "property")},
    {"call_expression": "function", "new_expression": "constructor"},
    dict.fromkeys(("parenthesized_expression", "await_expression"), 0),
    binds_in_order=False,
)
C = Grammar(
    "c",
    "",
    (".c", ".h"),
    (".cc", ".cpp", ".cxx", ".hpp", ".hh"),
    """
    (preproc_include) @import
    (function_definition declarator:
      [(function_declarator declarator: (identifier) @defined @name)
       (_ (function_declarator declarator: (identifier) @defined @name))])
    [(preproc_function_def name: (_) @defined @name) (preproc_def name: (_) @defined @name)]
    (function_declarator declarator: (identifier) @prototype)
    (parameter_declaration declarator: [(identifier) @name (pointer_declarator (identifier) @name)])
    (init_declarator declarator: (identifier) @name)
    """,
    ("compound_statement", "parameter_list"),
    {"field_expression": ("argument", "field")},
    {"call_expression": "function"},
    {"parenthesized_expression": 0},
)
GRAMMARS = (GO, PYTHON, JAVA, JAVASCRIPT, C)


def grammar_of(path: str) -> Grammar | None:
    return next((each for each in GRAMMARS if path.endswith(each.suffixes + each.dialects)), None)


@cache
def compiled(name: str, query: str) -> "tuple[Language, Query]":
    from tree_sitter import Language, Query

    language = Language(import_module(f"tree_sitter_{name}").language())
    return language, Query(language, query)
