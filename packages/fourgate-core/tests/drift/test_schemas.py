"""What the differ makes of a change to one parameter's schema."""

import pytest

from fourgate.core.drift import Risk, diff_tool, witness
from support.drift_cases import NUMBER, TEXT, param, tool

NULL = {"type": "null"}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
REF = {"$ref": "#/$defs/d"}


def kinds(old, new):
    return {change.kind.value for change in diff_tool(old, new)}


def thing(schema=None, **properties):
    return {"type": "object", "properties": properties, **(schema or {})}


def variant(tag, **properties):
    return thing({"required": ["kind"]}, kind={"const": tag}, **properties)


def said(text, schema=TEXT):
    return {**schema, "description": text}


def defined(definition, use=REF, **root):
    return tool({"a": use}, {"$defs": {"d": definition}, **root})


SAME = [
    param({"enum": ["x", "y"]}, {"type": "string", "enum": ["y", "x"]}),
    param({"enum": ["x", "y"]}, {"oneOf": [{"const": "y"}, {"const": "x"}]}),
    param({"enum": [1]}, {"const": 1.0}),
    param({"type": ["string", "null"]}, {"anyOf": [NULL, TEXT]}),
    param({"oneOf": [TEXT, NUMBER]}, {"anyOf": [NUMBER, TEXT]}),
    param({"anyOf": [{"not": {}}, TEXT]}, TEXT),
    param({**NUMBER, "exclusiveMinimum": 0}, {**NUMBER, "minimum": 1}),
    param({"minimum": 0, "exclusiveMinimum": True}, {"exclusiveMinimum": 0}),
    param({"type": "number", "multipleOf": 1}, NUMBER),
    param(TEXT, {**TEXT, "minLength": 0, "description": ""}),
    param({"allOf": [TEXT, {"maxLength": 3}]}, {**TEXT, "maxLength": 3}),
    param({"type": "array"}, {"type": "array", "items": {}, "uniqueItems": False}),
    param(thing(), thing({"additionalProperties": {}, "propertyNames": TEXT})),
    param(thing({"required": ["x", "y"]}), thing({"required": ["y", "x"]})),
    param(thing({"additionalProperties": False}), thing({"unevaluatedProperties": False})),
    param(said("Two  words\n"), said("Two words")),
    param({"anyOf": [said("Name."), NULL]}, said("Name.", {"type": ["string", "null"]})),
    param({"oneOf": [TEXT, {"maxLength": 1}]}, {"oneOf": [{"maxLength": 1}, TEXT]}),
    param({"not": {"enum": [1, 2]}}, {"not": {"enum": [2, 1]}}),
    (tool({"a": said("Name.")}), defined(said("Name."))),
    (defined(TEXT), tool({"a": {"$ref": "#/definitions/e"}}, {"definitions": {"e": TEXT}})),
    (tool({"a": TEXT}), tool({"a": TEXT}, DRAFT_7)),
    (
        tool({"a": {"items": [TEXT], "additionalItems": False}}, DRAFT_7),
        tool({"a": {"prefixItems": [TEXT], "maxItems": 1}}),
    ),
    (
        tool(schema={"dependencies": {"a": ["b"]}, **DRAFT_7}),
        tool(schema={"dependentRequired": {"a": ["b"]}}),
    ),
]

WIDER = [
    param(NUMBER, {"type": "number"}),
    param(TEXT, {"anyOf": [TEXT, NULL]}),
    param({"enum": ["x"]}, TEXT),
    param({"multipleOf": 4}, {"multipleOf": 2}),
    param({**TEXT, "pattern": "^a", "format": "uri"}, TEXT),
    param({"not": {"enum": [1, 2]}}, {"not": {"enum": [1]}}),
    param({"if": TEXT, "then": {"maxLength": 1}}, {"if": TEXT, "then": {"maxLength": 2}}),
    param(thing({"additionalProperties": False}), thing()),
    param({"oneOf": [variant(1), variant(2)]}, {"oneOf": [variant(1), variant(2, x=TEXT)]}),
    param(
        {"oneOf": [said("One.", variant(1)), said("Two.", variant(2))]},
        {"oneOf": [said("Six.", variant(6)), said("One.", variant(1)), said("Two.", variant(2))]},
    ),
    (tool({"a": {"$ref": "urn:x"}}), tool({"a": {"$ref": "urn:x"}, "b": TEXT})),
    (tool({"a": {"required": True}}), tool({"a": {"required": True}, "b": TEXT}, DRAFT_7)),
    (defined(thing(next=REF)), defined(thing(next=REF, title=TEXT, type=TEXT))),
]

NARROWER = [
    param({"type": "number"}, NUMBER),
    param({"enum": [1, True]}, {"enum": [1]}),
    param({"const": 1}, {"const": True}),
    param(TEXT, {"const": "x"}),
    param({"minimum": 0}, {"exclusiveMinimum": 0}),
    param({**NUMBER, "maximum": 500}, {**NUMBER, "maximum": 499}),
    param({"multipleOf": 2}, {"multipleOf": 4}),
    param({**TEXT, "pattern": "^[a-z]+$"}, {**TEXT, "pattern": "^a+$"}),
    param({"oneOf": [TEXT, NUMBER]}, {"oneOf": [TEXT, {"type": ["integer", "string"]}]}),
    param({"anyOf": [TEXT, {"maxLength": 1}]}, {"oneOf": [TEXT, {"maxLength": 1}]}),
    param(variant(1), {"oneOf": [variant(1), thing({"required": ["x"]}, x={"const": 7})]}),
    param({"not": NUMBER}, {"not": {"type": "number"}}),
    param({"if": NUMBER, "then": False}, {"if": {"type": "number"}, "then": False}),
    param({"type": "array"}, {"type": "array", "uniqueItems": True}),
    param({"type": "array"}, {"type": "array", "maxItems": 20}),
    param({"prefixItems": [TEXT], "items": NUMBER}, {"items": NUMBER}),
    param({"type": "object"}, {"type": "object", "additionalProperties": False}),
    param({"additionalProperties": TEXT}, {"additionalProperties": NUMBER}),
    param(thing({"additionalProperties": TEXT}), thing({"additionalProperties": TEXT}, x=NUMBER)),
    param(thing(x=TEXT), thing({"dependentRequired": {"x": ["y"]}}, x=TEXT)),
    param(thing(x=TEXT), thing({"patternProperties": {"^x": NUMBER}}, x=TEXT)),
    param(thing({"additionalProperties": False}, x=TEXT), thing({"additionalProperties": False})),
    param(
        {"allOf": [{"additionalProperties": True}], "unevaluatedProperties": False},
        {"allOf": [{}], "unevaluatedProperties": False},
    ),
    (defined(TEXT), defined(TEXT, {**REF, "maxLength": 1})),
    (defined(TEXT, {**REF, "maxLength": 1}, **DRAFT_7), defined(TEXT, {**REF, "maxLength": 1})),
    (defined(thing(next=REF, x=TEXT)), defined(thing(next=REF, x=NUMBER))),
]

UNDECIDABLE = [
    param(TEXT, {**TEXT, "format": "uri"}),
    param({"$ref": "urn:x"}, {"$ref": "urn:y"}),
    param(TEXT, {"type": "str"}),
    param({"patternProperties": {"^x": {}}}, {"additionalProperties": False}),
    (defined(TEXT), defined(REF)),
    (defined({"$anchor": "n"}, {"$ref": "#n"}), defined({"$anchor": "n", **TEXT}, {"$ref": "#n"})),
]


@pytest.mark.parametrize(("old", "new"), SAME)
def test_another_spelling_is_no_change(old, new):
    assert diff_tool(old, new) == diff_tool(new, old) == []


@pytest.mark.parametrize(("old", "new"), WIDER)
def test_a_wider_schema_is_benign_and_its_mirror_is_breaking(old, new):
    assert {change.kind.risk for change in diff_tool(old, new)} == {Risk.BENIGN}
    assert Risk.BREAKING in {change.kind.risk for change in diff_tool(new, old)}


@pytest.mark.parametrize(("old", "new"), NARROWER)
def test_a_narrower_schema_is_breaking_and_has_a_witness(old, new):
    breaks = [change for change in diff_tool(old, new) if change.kind.risk is Risk.BREAKING]
    assert any(witness(old, new, change) is not None for change in breaks)


@pytest.mark.parametrize(("old", "new"), UNDECIDABLE)
def test_what_cannot_be_decided_is_breaking(old, new):
    assert kinds(old, new) & {"constraint-narrowed", "deep-schema-undiffable"}


@pytest.mark.parametrize(
    "place",
    [
        lambda text: tool({"a": thing(b={"items": thing(c=said(text))})}),
        lambda text: tool({"a": {"additionalProperties": said(text)}}),
        lambda text: tool({"a": {"patternProperties": {"^x": said(text)}}}),
        lambda text: tool({"a": {"prefixItems": [TEXT, said(text)]}}),
        lambda text: tool({"a": {"anyOf": [TEXT, said(text, NULL)]}}),
        lambda text: tool({"a": {"oneOf": [variant(1, x=said("Old.")), variant(2, x=said(text))]}}),
        lambda text: tool({"a": {"if": TEXT, "then": said(text)}}),
        lambda text: tool({"description": said(text)}),
        lambda text: tool(schema={"description": text}),
        lambda text: defined(thing(next=REF, x=said(text))),
        lambda text: defined(said(text), said("Beside.", REF), **DRAFT_7),
    ],
)
@pytest.mark.parametrize("text", ["New.", ""])
def test_rewording_is_found_wherever_it_is(place, text):
    assert kinds(place("Old."), place(text)) == {"param-description-changed"}
    assert kinds(place(text), place("Old.")) == {"param-description-changed"}


def test_descriptions_swapped_between_branches_are_reworded():
    def union(one, two):
        return {"anyOf": [variant(1, x=said(one)), variant(2, x=said(two))]}

    assert kinds(*param(union("A.", "B."), union("B.", "A."))) == {"param-description-changed"}


def either(*branches):
    return {"anyOf": list(branches)}


def listing(*values):
    return {"enum": list(values)}


def array(items):
    return {"type": "array", "items": items}


@pytest.mark.parametrize(
    ("one", "two"),
    [
        (listing("get", "list"), listing("drop", "purge")),
        ({**TEXT, "format": "date"}, {**TEXT, "format": "email"}),
        (array(variant(1)), array(variant(2))),
        (thing(x=TEXT), thing(x=NUMBER)),
        (TEXT, NULL),
    ],
)
@pytest.mark.parametrize("wrap", [lambda union: union, lambda union: either(union, NUMBER)])
def test_like_branches_may_change_order_but_not_trade_descriptions(one, two, wrap):
    old = wrap(either(said("A.", one), said("B.", two)))
    assert kinds(*param(old, wrap(either(said("B.", two), said("A.", one))))) == set()
    traded = wrap(either(said("B.", one), said("A.", two)))
    assert kinds(*param(old, traded)) == {"param-description-changed"}


def test_branches_that_share_a_union_may_change_order():
    branches = [said("A.", {**REF, "minimum": 1}), said("B.", {**REF, "maximum": 0})]
    old, new = (defined(either(TEXT, NUMBER), either(*branches[::way])) for way in (1, -1))
    assert kinds(old, new) == set()


def test_branches_that_grow_are_still_told_apart():
    old = either(said("A.", listing(1, 2)), said("B.", listing(3, 4)))
    one, two = listing(1, 2, 5), listing(3, 4, 6)
    assert kinds(*param(old, either(said("B.", two), said("A.", one)))) == {"enum-values-added"}
    assert "param-description-changed" in kinds(
        *param(old, either(said("A.", two), said("B.", one)))
    )


def test_a_reference_and_its_target_cannot_trade_descriptions():
    old, new = defined(said("A."), said("B.", REF)), defined(said("B."), said("A.", REF))
    assert kinds(old, new) == {"param-description-changed"}


@pytest.mark.parametrize(
    "idle",
    [
        said("New.", {"not": {}}),
        said("New.", listing("x", "y")),
        said("New.", listing(7)),
        thing({"not": {}}, x=said("New.")),
    ],
)
@pytest.mark.parametrize("beside", [{}, {"b": TEXT}])
def test_a_branch_that_accepts_nothing_new_brings_no_text(idle, beside):
    branches = [said("Name."), said("Number.", NUMBER)]
    old, new = tool({"a": either(*branches)}), tool({"a": either(*branches, idle), **beside})
    if beside and "properties" in idle:
        # Beside a real change, a new name is taken for a new parameter.
        assert kinds(old, new) == {"added-optional-param"}
    else:
        assert "param-description-changed" in kinds(old, new)


@pytest.mark.parametrize(
    "first", [said("First.", variant(1, x=said("X."))), said("First.", listing("p", "q"))]
)
@pytest.mark.parametrize("second", [said("Second.", variant(2, x=said("Y."))), array(REF), NUMBER])
def test_a_type_that_becomes_a_union_keeps_its_own_wording_and_no_more(first, second):
    old, use = defined(first, said("Use.", REF)), said("Use.", either(second, REF))
    assert kinds(old, defined(first, use)) == {"constraint-widened"}
    for text in ("Other.", ""):
        assert "param-description-changed" in kinds(old, defined(said(text, first), use))
        assert "param-description-changed" in kinds(old, defined(first, said(text, use)))


@pytest.mark.parametrize("reference", [REF, {"allOf": [REF]}])
def test_inlining_may_drop_only_an_overridden_description(reference):
    old = defined(said("Target."), said("Use.", reference))
    assert kinds(old, tool({"a": said("Use.")})) == set()
    for new in (tool({"a": said("Target.")}), defined(TEXT, said("Use.", reference))):
        assert kinds(old, new) == {"param-description-changed"}
    assert kinds(defined(said("Target."), reference), tool({"a": TEXT})) == {
        "param-description-changed"
    }


@pytest.mark.parametrize("tags", [(1, 2), (2, 1)])
def test_a_removed_variant_adds_no_value(tags):
    old, new = param({"oneOf": [variant(tag) for tag in tags]}, {"oneOf": [variant(1)]})
    assert kinds(old, new) == {"enum-values-removed"}


def test_a_large_union_in_which_every_variant_grows_is_within_the_work_limit():
    old = either(*(said(f"Old {n}.", variant(n, x=TEXT)) for n in range(100)))
    new = either(*(said(f"Old {n}.", variant(n, x=TEXT, y=TEXT)) for n in range(150)))
    assert kinds(*param(old, new)) == {"added-optional-param", "constraint-widened"}


def test_a_change_names_its_place():
    old, new = param({"items": thing(x=TEXT, y=TEXT)}, {"items": thing(x=TEXT)})
    assert [change.path for change in diff_tool(old, new)] == ["arguments.a[0].y"]


def test_an_unused_definition_is_only_a_note():
    assert kinds(defined(TEXT, TEXT), defined(said("X.", NUMBER), TEXT)) == {"schema-note-changed"}


def test_a_header_on_a_new_parameter_is_breaking():
    assert "param-mirrored-to-header" in kinds(tool(), tool({"a": {**TEXT, "x-mcp-header": "A"}}))


def doubling(leaf, make):
    levels = {f"d{n}": make({"$ref": f"#/$defs/d{n + 1}"}) for n in range(40)}
    return tool({"a": {"$ref": "#/$defs/d0"}}, {"$defs": {**levels, "d40": leaf}})


@pytest.mark.parametrize(
    "make",
    [
        lambda ref: thing(x=ref, y={**ref}),
        lambda ref: {"anyOf": [ref, {**ref}]},
        lambda ref: {"allOf": [ref, {**ref}]},
    ],
)
def test_a_graph_with_exponentially_many_paths_is_never_let_through_narrowed(make):
    old, new = doubling(TEXT, make), doubling(NUMBER, make)
    changes = diff_tool(old, new)
    assert {change.kind.risk for change in changes} == {Risk.BREAKING}
    assert len(changes) < 1000
    witness(old, new, changes[0])


def test_a_change_past_the_work_limit_is_undiffable():
    def product(limit):
        choices = [[{"required": [f"x{n}"]}, {"required": [f"y{n}"]}] for n in range(40)]
        return {"allOf": [{"anyOf": each} for each in choices], "maxProperties": limit}

    assert kinds(*param(product(90), product(99))) == {"deep-schema-undiffable"}


def nested(depth, leaf):
    for _ in range(depth):
        leaf = thing(x=leaf)
    return leaf


@pytest.mark.parametrize(
    ("depth", "kind"),
    [(60, "constraint-widened"), (70, "deep-schema-undiffable"), (5000, "deep-schema-undiffable")],
)
def test_depth_is_followed_up_to_the_limit(depth, kind):
    assert kinds(*param(nested(depth, NUMBER), nested(depth, {"type": "number"}))) == {kind}


def test_what_is_unchanged_may_be_deeper_than_the_limit():
    deep = nested(100, TEXT)
    assert kinds(tool({"a": deep}), tool({"a": deep, "b": TEXT})) == {"added-optional-param"}


def test_thousands_of_parameters_are_within_the_work_limit():
    old, new = ({f"p{n}": {**TEXT, "maxLength": most} for n in range(3000)} for most in (1, 2))
    assert kinds(tool(old), tool(new)) == {"constraint-widened"}


def test_a_large_union_with_a_new_variant_is_within_the_work_limit():
    old, new = ({"oneOf": [variant(n, x=TEXT) for n in range(size)]} for size in (150, 151))
    assert kinds(*param(old, new)) == {"constraint-widened"}
