//! The roster going in, and lists coming out.

use crate::support::*;

const CLEAN: &str = "login,name,email,group,role,share\r\nnina,\"Müller, Nina\",nina@example.edu,Lab,member,students\r\n\
                     omar,Omar Sample,omar@example.edu,New Group,it_admin,\r\n";

async fn changes(site: &Site, file: impl Into<Vec<u8>>) -> Value {
    site.admin.send("/roster?dry_run=true", file).await.ok()["changes"].clone()
}

fn workbook(rows: &[Vec<String>]) -> Vec<u8> {
    let mut workbook = rust_xlsxwriter::Workbook::new();
    workbook.add_worksheet().write(0, 0, "Notes").unwrap();
    workbook.add_worksheet().write(0, 0, "Roster, spring").unwrap().write_row_matrix(2, 1, rows).unwrap();
    workbook.save_to_buffer().unwrap()
}

fn cells(text: &str) -> Vec<Vec<String>> {
    let reader = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
    reader.into_records().map(|row| row.unwrap().iter().map(String::from).collect()).collect()
}

#[tokio::test]
async fn files_as_people_save_them_give_the_same_changes_as_a_clean_one() {
    let site = Site::lab().await;
    let clean = changes(&site, CLEAN).await;
    assert_eq!(clean.as_array().unwrap().len(), 6);
    assert_eq!(clean[0], "Add the user nina: Müller, Nina, nina@example.edu");
    let semicolons = CLEAN.replace(',', ";").replace("\"Müller; Nina\"", "Müller, Nina");
    let utf16: Vec<u8> =
        format!("\u{feff}{}", semicolons.replace(';', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    for variant in [
        format!("\u{feff}{semicolons}").into(),
        format!("sep=;\nRoster, spring;;\n\n{}\n;;;;;\n", semicolons.replace("\r\n", "\r\n\r\n")).into(),
        CLEAN
            .replace("login,name,email,group,role,share", " Login ,NAME,E-Mail,Group,Role,Share,Notes")
            .replace("nina,", " Nina ,")
            .replace("it_admin", "IT admin")
            .into(),
        utf16,
        workbook(&cells(CLEAN)),
    ] {
        assert_eq!(changes(&site, variant.clone()).await, clean, "{}", String::from_utf8_lossy(&variant));
    }
    assert_eq!(site.admin.get("/users/nina").await.status, 404);
}

#[tokio::test]
async fn one_bad_row_imports_nothing_and_each_is_named() {
    let site = Site::lab().await;
    let bad = "\n\na b,,x@example.edu,,,\npia,,,,,\nnina,Other,,Public,,students\nquin,,q@example.edu,,boss,\nrob,Sample, Rob,r@example.edu,Lab,member,staff\nerin,,,,,none";
    let refusal = site.admin.send("/roster", format!("{CLEAN}{bad}")).await.refused(422, "Nothing was imported");
    let messages = refusal["errors"]
        .as_array()
        .unwrap()
        .iter()
        .map(|error| error["message"].as_str().unwrap())
        .collect::<Vec<_>>()
        .join("\n");
    for words in [
        "Row 6: login “a b”",
        "Row 7: pia is new",
        "Row 8: nina has another name in row 2",
        "Row 8: the share students belongs",
        "Row 9: role “boss”",
        "Row 10: its cells: There are more",
        "Row 11: there is no share none",
    ] {
        assert!(messages.contains(words), "{words}: {messages}");
    }
    assert_eq!(site.admin.get("/users/omar").await.status, 404);
    for (file, words) in [
        (&b"login,name\nnina,M\xfcller"[..], "UTF-8"),
        (b"a,b\n1,2", "No header"),
        (b"PK\x03\x04broken", "xlsx"),
        (b"", "No header"),
    ] {
        site.admin.send("/roster", file).await.refused(422, words);
    }
    site.supervisor.send("/roster", CLEAN).await.refused(403, "site admin");
}

#[tokio::test]
async fn the_export_imports_again_with_no_change_also_after_a_spreadsheet_saved_it() {
    let site = Site::lab().await;
    site.admin.send("/roster", CLEAN).await.ok();
    for (login, name) in [("alice", "=HYPERLINK(\"x\"); é"), ("bob", "'-1"), ("carol", "'t Hart"), ("dave", "@home")] {
        site.admin.patch(&format!("/users/{login}"), json!({"name": name})).await.ok();
    }
    let export = site.admin.get("/export/roster").await.body;
    let rows = cells(&export);
    assert!(rows.len() == 11 && rows.iter().flatten().all(|cell| !cell.starts_with(['=', '+', '-', '@'])), "{export}");
    for file in [export.into(), workbook(&rows)] {
        assert_eq!(changes(&site, file).await, json!([]));
    }
}

#[tokio::test]
async fn the_browser_previews_and_then_imports() {
    let site = Site::lab().await;
    let file = reqwest::multipart::Form::new()
        .part("attachments", reqwest::multipart::Part::text(CLEAN).file_name("roster.csv"));
    let preview = Reply::to(site.admin.visit(reqwest::Method::POST, "/admin/import").multipart(file)).await;
    assert_eq!((&*preview.text("h2"), site.admin.get("/users/nina").await.status), ("6 changes from 2 rows", 404));
    site.admin
        .submit(
            "/admin/import",
            &[("uploaded", &preview.attributes("[name=uploaded]", "value")[0]), ("action", "import")],
        )
        .await
        .redirect();
    site.settle().await;
    assert!(site.cluster().account("students").unwrap().members.contains_key("nina"));
}

#[tokio::test]
async fn an_export_has_every_page_no_formula_and_only_what_the_caller_may_see() {
    let site = Site::lab().await;
    for _ in 0..60 {
        site.student.file(with(boost(), json!({"reason": "=1+1"}))).await;
    }
    for (list, rows) in [
        ("requests", 60),
        ("review", 60),
        ("requests?q=nothing", 0),
        ("shares", 3),
        ("groups", 2),
        ("tasks", 0),
        ("differences", 0),
    ] {
        let export = cells(&site.admin.page(&format!("/export/{list}")).await.body);
        assert!(export.len() == rows + 1 && export.iter().flatten().all(|cell| !cell.starts_with('=')), "{list}");
    }
    assert!(cells(&site.auditor.get("/export/audit").await.body).len() > 60);
    assert_eq!(cells(&site.outsider.get("/export/requests").await.body).len(), 1);
    for list in ["roster", "audit", "tasks", "differences"] {
        assert_eq!(site.supervisor.get(&format!("/export/{list}")).await.status, 403);
    }
}

#[tokio::test]
async fn rows_keep_their_numbers_with_any_line_ending_and_accents_their_group() {
    let site = Site::lab().await;
    for ending in ["\n", "\r\n", "\r"] {
        let refusal = site.admin.send("/roster", ["login,role", "", "carol,", "", "dave,boss"].join(ending)).await;
        assert!(refusal.body.contains("Row 5: role"), "{}", refusal.body);
    }
    let changes = changes(&site, "login,group\ncarol,Caf\u{e9}\ndave,Cafe\u{301}").await;
    assert_eq!(changes.to_string().matches("Make the group").count(), 1);
}
