//! Input past each stated limit, sent to a portal that has little memory.

use std::io::Write;

use reqwest::Method;
use reqwest::multipart::{Form, Part};

use crate::support::process::shell;
use crate::support::site::SIMULATED;
use crate::support::*;

const MIB: usize = 1 << 20;

/// A workbook whose one shared text is named by `cells` cells.
fn workbook(text_bytes: usize, cells: usize) -> Vec<u8> {
    let mut book = rust_xlsxwriter::Workbook::new();
    let sheet = book.add_worksheet();
    (0..cells).for_each(|row| _ = sheet.write(row as u32, 0, "text").unwrap());
    let mut small = zip::ZipArchive::new(std::io::Cursor::new(book.save_to_buffer().unwrap())).unwrap();
    let mut large = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for index in 0..small.len() {
        let file = small.by_index(index).unwrap();
        if file.name().unwrap() != "xl/sharedStrings.xml" {
            large.raw_copy_file(file).unwrap();
        }
    }
    large
        .start_file("xl/sharedStrings.xml", zip::write::SimpleFileOptions::default().compression_level(Some(1)))
        .unwrap();
    write!(large, "<sst><si><t>{}</t></si></sst>", "a".repeat(text_bytes)).unwrap();
    large.finish().unwrap().into_inner()
}

#[tokio::test]
async fn what_is_past_a_limit_is_refused_clearly_under_a_memory_cap() {
    let site = Site::lab().await;
    let id = site.student.file(with(boost(), json!({"ends_at": "2031-01-01"}))).await;
    let (process, visitor) = site.process(SIMULATED, None);
    // The cap counts the 1 GiB that the allocator sets aside, used or not. The end of the test checks what was used.
    shell("/".as_ref(), &format!("prlimit --pid {} --data={}", process.id(), 1280 * MIB));
    let (mut carol, mut ada) = (visitor.clone(), visitor.clone());
    (carol.token, carol.session, ada.token) =
        (site.student.token.clone(), site.student.session.clone(), site.admin.token.clone());
    let file = async |change: Value| {
        carol
            .post(
                "/requests",
                with(
                    with(reservation(1), json!({"starts_at": "2030-06-01T09:00", "ends_at": "2030-06-01T10:00"})),
                    change,
                ),
            )
            .await
    };

    file(json!({"reason": "a".repeat(MIB)})).await.refused(422, "at most 1 MiB");
    file(json!({"reason": "a".repeat(10_001)})).await.invalid("reason", "10,000 characters");
    file(json!({"repeat": "FREQ=DAILY;COUNT=4000000000"})).await.invalid("repeat", "200");
    file(json!({"repeat": "FREQ=DAILY;UNTIL=99991231"})).await.invalid("repeat", "200");
    file(json!({"ends_at": "2099-01-01"})).await.invalid("ends_at", "years");
    file(json!({"users": (0..1001).map(|number| format!("u{number}")).collect::<Vec<_>>()}))
        .await
        .invalid("users", "1,000");
    let names = json!({"nodes": null, "partition": null, "node_names": "n[0-99999][0-99999][0-99999]"});
    file(names).await.invalid("node_names", "200,000");
    carol.post("/clusters/main/job-check", json!({"script": "#\n".repeat(60_000)})).await.invalid("script", "100");
    carol.send("/requests", "[".repeat(MIB - 1)).await.refused(422, "JSON object");
    carol.submit(&format!("/requests/{id}/comments"), &[("text", &"a".repeat(MIB))]).await.refused(413, "1 MiB");

    let attach = format!("/requests/{id}/attachments?name=a");
    carol.send(&attach, vec![0; 20 * MIB + 1]).await.refused(422, "at most 20 MiB");
    carol.send(&attach, vec![0; 20 * MIB]).await.ok();
    for (roster, words) in [
        (format!("login,email\n{}", "a,b\n".repeat(5_000_000)).into_bytes(), "100,000 rows"),
        (
            format!("login,email\n{}", format!("a{}\n", ",".repeat(99)).repeat(90_000)).into_bytes(),
            "far more than a roster",
        ),
        (format!("login,email\n{}", ",".repeat(19 * MIB)).into_bytes(), "far more than a roster"),
        (vec![b'a'; 20 * MIB + 1], "at most 20 MiB"),
        (workbook(65 * MIB, 1), "far more than a roster"),
        (workbook(MIB, 1000), "far more than a roster"),
    ] {
        ada.send("/roster", roster).await.refused(422, words);
    }

    // Together these are more than the cap.
    let content = &*vec![0; 20 * MIB].leak();
    let upload = || Form::new().part("file", Part::bytes(content).file_name("a"));
    let uploads = [&visitor, &carol]
        .repeat(12)
        .into_iter()
        .map(|by| Reply::to(by.visit(Method::POST, "/requests/1/comments").multipart(upload())));
    let replies = futures_util::future::join_all(uploads).await;
    let count =
        |status, words| replies.iter().filter(|reply| reply.status == status && reply.body.contains(words)).count();
    assert_eq!([count(401, "Sign in again"), count(303, ""), count(422, "at most 10 files")], [12, 9, 3]);

    assert_eq!(carol.page("/").await.status, 200);

    let status = std::fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
    let peak: usize = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap();
    assert!(peak * 1024 < 768 * MIB, "{peak} KiB");
    assert!(process.stop().success());
}
