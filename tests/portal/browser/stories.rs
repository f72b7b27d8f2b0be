//! Each kind of request, from the home page to the scheduler: by keyboard alone, and with JavaScript off.

use crate::support::browser::Browser;
use crate::support::*;

const MOST_PAGE_LOADS: u64 = 3;
const MOST_FIELDS: u64 = 5;

/// A date with its time is one field, and so is an amount with its unit.
const COUNT_FIELDS: &str = "
    const fields = [...document.querySelectorAll('#request-form .field')].filter((field) => field.checkVisibility());
    return new Set(fields.map((field) => field.closest('fieldset, .inline, .amounts')?.closest('fieldset') ?? field.closest('.inline, .amounts') ?? field)).size";

struct Story {
    card: &'static str,
    /// Each field's name and the keys for it. A date is month, day and year.
    typed: &'static [(&'static str, &'static str)],
    approvers: &'static [&'static str],
    outcome: &'static str,
}

const STORIES: [Story; 4] = [
    Story {
        card: "I need nodes",
        typed: &[("partition", " "), ("nodes", "2"), ("starts_at", "03042027"), ("ends_at", "03052027")],
        approvers: &["ada"],
        outcome: "The scheduler has it booked",
    },
    Story {
        card: "My jobs must run sooner",
        typed: &[("ends_at", "03052027")],
        approvers: &["ada"],
        outcome: "It is in force",
    },
    Story {
        card: "We hit a limit",
        typed: &[("ceiling.gpus", "20"), ("ends_at", "03052027")],
        approvers: &["alice", "ada"],
        outcome: "It is in force",
    },
    Story {
        card: "We need a share",
        typed: &[("ceiling.cores", "640")],
        approvers: &["alice", "ada"],
        outcome: "It is carried out",
    },
];

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Keyboard,
    NoScripts,
}

impl Way {
    async fn press(self, browser: &Browser, text: &str) {
        if self == Self::NoScripts {
            return browser.click(text).await;
        }
        browser.tab_to(text).await;
        browser.press_keys("\u{e007}").await;
    }
}

async fn tell(way: Way) {
    let mut site = Site::lab().await;
    site.submit_job(1, "carol", "students");
    site.start_workers().await;
    let browser = Browser::start_with(&site.url, way != Way::NoScripts).await;
    let number = async |script| browser.script(script, Vec::new()).await.as_u64().unwrap();
    for Story { card, typed, approvers, outcome } in STORIES {
        browser.open(&site.student, "/").await;
        assert_eq!(browser.script("return 'htmx' in window", Vec::new()).await, way != Way::NoScripts);
        let before_home = number("return history.length").await - 1;
        way.press(&browser, card).await;
        browser.sees("#request-form", "Why do you need it?").await;
        assert!((3..=MOST_FIELDS).contains(&number(COUNT_FIELDS).await), "{card}: {}", number(COUNT_FIELDS).await);
        for (name, keys) in typed.iter().chain(&[("reason", "The deadline is near")]) {
            browser.tab_to(name).await;
            browser.press_keys(keys).await;
        }
        way.press(&browser, "File the request").await;
        browser.sees("#standing", "It waits for").await;
        assert_eq!(number("return history.length").await - before_home, MOST_PAGE_LOADS, "{card}");

        // Two clicks: the link in the mail, and this button.
        for login in approvers {
            browser.open(&site.client(login).await, &site.mailed_link(login).await).await;
            way.press(&browser, "Approve").await;
            browser.sees("main", "Your decision is recorded").await;
        }
        if way == Way::NoScripts {
            let page = browser.path().await;
            eventually(outcome, async || site.admin.page(&page).await.text("#standing").contains(outcome)).await;
            browser.open(&site.admin, &page).await;
        }
        browser.sees("#standing", outcome).await;
    }
    assert_eq!((site.gpu_ceiling(), site.cluster().reservations.len()), (Some(20), 1));

    browser.open(&site.student, "/requests/3").await;
    way.press(&browser, "End early").await;
    browser.sees("h1", "End “").await;
    way.press(&browser, "End it now").await;
    eventually("the ceiling is back", async || site.gpu_ceiling() == Some(14)).await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn by_keyboard_alone() {
    tell(Way::Keyboard).await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn with_javascript_off() {
    tell(Way::NoScripts).await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn on_a_phone_the_menu_opens_without_javascript() {
    let site = Site::lab().await;
    let browser = Browser::start_with(&site.url, false).await;
    browser.show_as(360, "light").await;
    browser.open(&site.student, "/").await;
    assert!(!browser.text("header").await.contains("Calendar"));
    for text in ["Menu", "Calendar"] {
        Way::Keyboard.press(&browser, text).await;
    }
    browser.sees("h1", "Calendar").await;
}
