//! Between a request's input and the fields of its forms.

use chrono_tz::Tz;

use crate::requests::RequestInput;
use crate::values::time::Edge;
use crate::values::{Kind, Scope, Typed};
use crate::web::form::Form;

pub fn fill(input: &RequestInput, zone: Tz) -> Form {
    let mut form = Form::of(input);
    split_times(&mut form, zone);
    form.set("scope", if input.per_member.is_some() { Scope::PerMember } else { Scope::Ceiling }.field());
    form
}

pub fn split_times(form: &mut Form, zone: Tz) {
    form.split_moment("starts_at", zone, Edge::Start);
    form.split_moment("ends_at", zone, Edge::End);
}

/// `base` with its terms as the form has them.
pub fn read_terms(form: &Form, zone: Tz, base: RequestInput) -> RequestInput {
    let mut input =
        RequestInput { starts_at: form.moment("starts_at", zone), ends_at: form.moment("ends_at", zone), ..base };
    match input.kind {
        Some(Kind::Reservation) => {
            (input.partition, input.nodes) = (form.given("partition"), form.given("nodes").map(Typed));
            input.users = Some(form.list("users"));
        }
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
        None => {}
    }
    input
}
