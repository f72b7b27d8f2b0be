//! Withdrawing, discarding and ending early. Each asks first, and says what will happen.

use axum::Router;
use axum::extract::Path;
use axum::routing::get;

use crate::app::App;
use crate::requests;
use crate::values::RequestId;
use crate::web::form::Form;
use crate::web::frame::{Reply, go};
use crate::web::parts::Confirm;
use crate::web::session::Visit;

#[derive(Clone, Copy, PartialEq)]
enum Closing {
    Withdraw,
    Discard,
    End,
}

pub fn routes() -> Router<App> {
    let route = |closing| {
        get(move |visit, Path(id), form| ask(visit, id, closing, form))
            .post(move |visit, Path(id), form| close(visit, id, closing, form))
    };
    Router::new()
        .route("/requests/{id}/withdraw", route(Closing::Withdraw))
        .route("/requests/{id}/discard", route(Closing::Discard))
        .route("/requests/{id}/end", route(Closing::End))
}

async fn ask(Visit { app, actor }: Visit, id: RequestId, closing: Closing, form: Form) -> Reply {
    let request = requests::get(&app, &actor, id).await?;
    let (title, advice) = (&request.title, requests::advice_on_ending(&app, &request).await?);
    let ending = [app.abilities(&request.share.cluster).on_early_end(request.kind)]
        .into_iter()
        .chain(advice.iter().map(String::as_str))
        .collect::<Vec<_>>()
        .join(" ");
    let (question, consequence, button) = match closing {
        Closing::Withdraw if request.is_amending() => {
            ("Withdraw the amendment?".into(), "The grant stays as it is.", "Withdraw it")
        }
        Closing::Withdraw => {
            (format!("Withdraw “{title}”?"), "It stays on record, and nobody will decide on it.", "Withdraw it")
        }
        Closing::Discard => ("Discard this draft?".into(), "Nothing of it is kept.", "Discard it"),
        Closing::End => (format!("End “{title}” now?"), &*ending, "End it now"),
    };
    let back = &format!("/requests/{id}");
    Confirm {
        question: &question,
        consequence,
        button,
        back,
        form: &form,
        with_note: closing != Closing::Discard,
        may_override: actor.is_admin(),
    }
    .page()
}

async fn close(visit: Visit, id: RequestId, closing: Closing, form: Form) -> Reply {
    let (Visit { app, actor }, page) = (&visit, format!("/requests/{id}"));
    let next = match closing {
        Closing::Withdraw => requests::withdraw(app, actor, id, form.get("note")).await.map(|_| page),
        Closing::Discard => requests::discard(app, actor, id).await.map(|()| "/?done=discarded".into()),
        Closing::End => requests::end(app, actor, id, form.get("note"), form.given("override")).await.map(|_| page),
    };
    match next {
        Ok(next) => go(next),
        Err(error) => ask(visit, id, closing, form.refused(error)?).await,
    }
}
