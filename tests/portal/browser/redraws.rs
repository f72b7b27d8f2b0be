//! What a page redraws by itself loses nothing that a person has entered.

use crate::support::browser::Browser;
use crate::support::*;

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_redrawn_form_keeps_its_text_and_sends_its_file_once() {
    let site = Site::lab().await;
    site.admin.patch("/shares/staff", json!({"members": ["alice", "bob", "carol"]})).await.ok();
    let (browser, folder) = (Browser::start(&site.url).await, process::scratch_folder());
    let file = folder.path().join("plan.txt");
    std::fs::write(&file, "A plan").unwrap();

    browser.open(&site.student, "/requests/new/boost?share=staff&ends_at=2027-03-03").await;
    browser.type_in("reason", "The deadline is near").await;
    browser.click("Files and more options").await;
    browser.type_in("attachments", file.to_str().unwrap()).await;
    let choose = "const share = document.querySelector('[name=share]'); share.value = 'students';
                  share.dispatchEvent(new Event('change', {bubbles: true}))";
    browser.script(choose, Vec::new()).await;
    let shown = "return document.querySelector('[name=shown_share]').value";
    eventually("the form is redrawn", async || browser.script(shown, Vec::new()).await == "students").await;
    browser.click("File the request").await;
    browser.sees("#standing", "It waits for").await;

    let filed = site.student.request(1).await;
    assert_eq!([&filed["share"], &filed["reason"]], ["students", "The deadline is near"]);
    let files = site.student.get("/requests/1/attachments").await.ok();
    assert_eq!(files["items"].as_array().unwrap().iter().map(|file| &file["name"]).collect::<Vec<_>>(), ["plan.txt"]);
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_form_keeps_its_text_while_the_share_is_looked_for() {
    let site = Site::lab().await;
    let browser = Browser::start(&site.url).await;
    browser.open(&site.admin, "/requests/new/boost?share=staff").await;
    browser.type_in("reason", "The deadline is near").await;
    let misspell =
        "const share = document.querySelector('[name=share]'); share.add(new Option('stud')); share.value = 'stud';
                    share.dispatchEvent(new Event('change', {bubbles: true}))";
    browser.script(misspell, Vec::new()).await;
    browser.sees("#matches", "students").await;
    browser.script("document.querySelector('#matches button').click()", Vec::new()).await;
    let reason = "return document.querySelector('textarea[name=reason]')?.value";
    eventually("the form is back", async || browser.script(reason, Vec::new()).await == "The deadline is near").await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_request_shows_its_approval_and_keeps_a_half_written_comment() {
    let site = Site::lab().await;
    let (browser, id) = (Browser::start(&site.url).await, site.student.file(boost()).await);
    browser.open(&site.student, &format!("/requests/{id}")).await;
    browser.type_in("text", "Half a").await;
    site.approve(id).await;
    site.settle().await;
    browser.sees("#standing", "It is in force").await;
    assert_eq!(browser.script("return document.querySelector('[name=text]').value", Vec::new()).await, "Half a");
}
