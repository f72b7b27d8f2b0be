//! A site's own questions, and files that come with a request.

use reqwest::Method;
use reqwest::multipart::{Form, Part};

use crate::support::site::SIMULATED;
use crate::support::*;

const QUESTIONS: &str = "
    [[policy.question]]\n id = 'code'\n label = 'Charge code'\n required = true
    [[policy.question]]\n id = 'jobs'\n label = 'How many jobs?'\n type = 'number'
    [[policy.question]]\n id = 'due'\n label = 'Deadline'\n type = 'date'
    [[policy.question]]\n id = 'saves'\n label = 'Does it checkpoint?'\n type = 'choice'\n choices = ['Yes', 'No']
    [[policy.question]]\n id = 'why'\n label = 'Why not?'\n required_when = { answers = { saves = 'no' } }
    [[policy.question]]\n id = 'large'\n kind = 'reservation'\n label = 'It scales.'\n type = 'acknowledgement'\n required_when = { nodes = { above = 1 } }";

#[tokio::test]
async fn answers_are_checked_by_type_and_required_on_their_conditions() {
    let site = Site::lab_with(&format!("{SIMULATED}{QUESTIONS}")).await;
    let file = |nodes, answers| {
        site.student
            .post("/requests", with(reservation(nodes), json!({"answers": with(json!({"code": "A1"}), answers)})))
    };
    for (nodes, answers, field, words) in [
        (1, json!({"code": null}), "code", "Answer “Charge code”"),
        (1, json!({"jobs": "1.280"}), "jobs", "Enter a number"),
        (1, json!({"due": "01/02/2027"}), "due", "year-month-day"),
        (1, json!({"saves": "maybe"}), "saves", "Yes and No"),
        (1, json!({"saves": "No"}), "why", "Why not?"),
        (2, json!({"large": false}), "large", "Confirm “It scales.”"),
        (1, json!({"other": "x"}), "other", "no such question"),
    ] {
        file(nodes, answers).await.invalid(&format!("answers.{field}"), words);
    }
    let filed = file(2, json!({"jobs": "1,280", "saves": "yes", "large": true})).await.ok();
    assert_eq!(filed["answers"], json!({"code": "A1", "jobs": 1280, "saves": "Yes", "large": "yes"}));
}

#[tokio::test]
async fn an_old_request_keeps_the_questions_that_it_was_asked() {
    let site = Site::lab_with(&format!("{SIMULATED}{QUESTIONS}")).await;
    site.student.file(with(boost(), json!({"answers": {"code": "A1"}}))).await;
    let later = site
        .restarted_with(&format!("{SIMULATED}[[policy.question]]\nid = 'new'\nlabel = 'Newer'\nrequired = true"))
        .await;
    let carol = later.client("carol").await;
    carol.patch("/requests/1", json!({"revision": 1, "answers": {"code": "B2"}})).await.ok();
    for path in ["/requests/1", "/requests/1/edit"] {
        let page = carol.page(path).await.text("main");
        assert!(page.contains("Charge code") && page.contains("B2") && !page.contains("Newer"), "{page}");
    }
    carol.post("/requests", boost()).await.invalid("answers.new", "Newer");
}

fn form(reason: &str) -> Form {
    Form::new().text("share", "students").text("ends_at", "2027-03-03").text("reason", reason.to_owned())
}

#[tokio::test]
async fn a_file_outlasts_a_refused_form_and_comes_back_whole_as_a_download() {
    let site = Site::lab().await;
    let send = |form| Reply::to(site.student.visit(Method::POST, "/requests/new/boost").multipart(form));
    let content = "<script>ü</script>".repeat(200_000);
    let refused = send(form("").part("attachments", Part::text(content.clone()).file_name("plan é.html"))).await;
    let kept = refused.attributes("[name=uploaded][checked]", "value").remove(0);
    site.client("dave")
        .await
        .post("/requests", with(boost(), json!({"attachments": [kept.parse::<i64>().unwrap()]})))
        .await
        .invalid("attachments", "no longer kept");
    let page = send(form("A report").text("uploaded", kept)).await.redirect().to_owned();

    let link = site.supervisor.page(&page).await.attributes("a[href*=attachments]", "href").remove(0);
    let file = site.supervisor.page(&link).await;
    assert!(file.body == content && file.header("content-type") == "application/octet-stream");
    assert_eq!(file.header("content-disposition"), "attachment; filename*=UTF-8''plan%20%C3%A9.html");
    assert_eq!((site.outsider.page(&link).await.status, site.outsider.get(&link).await.status), (404, 404));
    site.student.delete(&link).await.refused(403, "site admin");
}

#[tokio::test]
async fn twenty_mebibytes_fit_and_a_byte_more_loses_no_typing() {
    let site = Site::lab().await;
    let large = Part::bytes(vec![1; (20 << 20) + 1]).file_name("large.pdf");
    let page = Reply::to(
        site.student
            .visit(Method::POST, "/requests/new/boost")
            .multipart(form("A report").part("attachments", large).text("level", "urgent")),
    )
    .await;
    page.refused(422, "at most 20 MiB");
    assert_eq!(
        (page.text("#reason"), page.attributes("[name=level][checked]", "value")),
        ("A report".into(), vec!["urgent".into()])
    );

    site.student.file(boost()).await;
    site.student.send("/requests/1/attachments?name=a.pdf", vec![1; 20 << 20]).await.ok();
    assert_eq!(site.student.get("/requests/1/attachments").await.ok()["items"][0]["bytes"], 20 << 20);
}
