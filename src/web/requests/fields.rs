//! Between a request's input and the fields of its forms.

use chrono_tz::Tz;

use super::node_fields;
use crate::requests::RequestInput;
use crate::values::text::word;
use crate::values::{Action, AmountSet, Kind, Scope, Typed};
use crate::web::form::Form;

/// An allocation's `action` is called `allocation` here, as a form's buttons have the other name.
pub fn fill(input: &RequestInput, zone: Tz) -> Form {
    let mut form = Form::of(input);
    node_fields::spread(&mut form);
    form.split_times(zone);
    form.set("scope", if input.per_member.is_some() { Scope::PerMember } else { Scope::Ceiling }.field());
    form.remove("action");
    form.set_default("allocation", input.action.map(word));
    for name in ["add_members", "remove_members"] {
        form.set(name, form.list(name).join(" "));
    }
    form
}

/// Applies the fields of the alternative in `take`, and says whether there was one.
pub fn take_alternative(form: &mut Form, zone: Tz) -> bool {
    let Ok(serde_json::Value::Object(fields)) = serde_json::from_str(form.get("take")) else { return false };
    form.remove("take");
    let mut taken = Form::of(&fields);
    if fields.contains_key("ends_at") {
        taken.split_times(zone);
    }
    if fields.contains_key("nodes") {
        taken.set("unit", "nodes");
    }
    fields.keys().chain(taken.pairs().map(|(name, _)| name)).for_each(|name| form.remove(name));
    node_fields::spread(&mut taken);
    taken.pairs().for_each(|(name, value)| form.push(name, value));
    true
}

/// `base` with its terms as the form has them.
pub fn read_terms(form: &Form, zone: Tz, base: RequestInput) -> RequestInput {
    let mut input =
        RequestInput { starts_at: form.moment("starts_at", zone), ends_at: form.moment("ends_at", zone), ..base };
    match input.kind {
        Some(Kind::Reservation) => input = node_fields::read(form, input),
        Some(Kind::Boost) => {
            let jobs: Vec<Typed> =
                [form.list("jobs"), form.list("more_jobs")].concat().into_iter().map(Typed).collect();
            // Unticking every job of a boost that names some must not widen it to all.
            input.jobs = (!jobs.is_empty() || input.jobs.is_some()).then_some(jobs);
            input.level = form.given("level");
        }
        Some(Kind::Exception) => match form.choice("scope") {
            Some(Scope::PerMember) => input.per_member = Some(form.amounts("per_member")),
            _ => input.ceiling = Some(form.amounts("ceiling")),
        },
        Some(Kind::Allocation) => {
            input.action = form.choice("allocation");
            [input.entitlement, input.ceiling, input.per_member] =
                AmountSet::ALL.map(|set| Some(form.amounts(set.field())));
            (input.budget, input.priority_factor) = (Some(form.budget()), form.given("priority_factor").map(Typed));
            (input.add_members, input.remove_members) =
                (Some(form.list("add_members")), Some(form.list("remove_members")));
            if input.action == Some(Action::New) {
                [input.account, input.qos, input.parent] = ["account", "qos", "parent"].map(|name| form.given(name));
            }
        }
        None => {}
    }
    input
}
