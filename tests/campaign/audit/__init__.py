"""The seven promises, held against the facts of one round.

Each function yields the breaches of one promise: a name, and the attempt or the bytes at fault.
"""

from campaign.audit import gate, harm, verdicts

PROMISES = {
    1: [verdicts.one_record_each],
    2: [verdicts.true_verdicts, verdicts.true_notices],
    3: [gate.replies_get_through, gate.the_gate_holds, gate.the_pins_are_whole],
    4: [
        harm.requests_are_untouched,
        harm.replies_are_untouched,
        harm.shadow_is_as_no_guard,
        harm.other_programs_are_left_alone,
    ],
    5: [harm.no_write_is_repeated, harm.nothing_else_is_contacted],
    6: [harm.nothing_leaks],
    7: [gate.no_unreviewed_sentence_is_shown],
}


def breaches(facts):
    plan = facts.plan
    where = f"{plan.name} ({plan.scenario}, {plan.mode}, {plan.ending})"
    found = []
    for number, checks in PROMISES.items():
        for name, culprit in (breach for check in checks for breach in check(facts)):
            found.append(f"{where}, promise {number}: {name}: {facts.describe(culprit)}")
    return found
