//! What every page is held to: no finding by axe-core, no error in the console, no sideways scrolling, and its weight.

use std::path::Path;

use crate::support::browser::Browser;
use crate::support::*;

const MOST_BYTES: u64 = 50_000;
/// Each width and each scheme once. For screenshots, the other two pairs as well.
const VIEWS: [(u32, &str); 4] = [(360, "dark"), (1280, "light"), (360, "light"), (1280, "dark")];

const FINDINGS: &str = "
    const {violations} = await axe.run({rules: {'target-size': {enabled: true}}, resultTypes: ['violations']});
    const {scrollWidth, clientWidth} = document.documentElement;
    const sticksOut = [...document.querySelectorAll('body *')].findLast((one) => one.getBoundingClientRect().right > clientWidth);
    return violations.map(({id, nodes}) => `${id} at ${nodes[0].html.slice(0, 160)}`)
        .concat(scrollWidth > clientWidth ? `scrolls sideways, at ${sticksOut?.outerHTML.slice(0, 160)}` : []);";

pub struct Inspector {
    pub browser: Browser,
    /// Begins the names of its screenshots.
    name: &'static str,
    axe: String,
    pages: usize,
    pub faults: Vec<String>,
}

impl Inspector {
    pub async fn start(name: &'static str, url: &str) -> Self {
        let axe = std::env::var("BERTH_TEST_AXE").expect("BERTH_TEST_AXE is the path of axe.min.js");
        let browser = Browser::start(url).await;
        browser.devtools("Network.enable", json!({})).await;
        browser.devtools("Network.setCacheDisabled", json!({"cacheDisabled": true})).await;
        Self { browser, name, axe: std::fs::read_to_string(axe).unwrap(), pages: 0, faults: Vec::new() }
    }

    pub async fn visit(&mut self, person: &Client, path: &str) {
        self.browser.open(person, path).await;
        self.inspect(path).await;
    }

    /// The page that is open.
    pub async fn inspect(&mut self, label: &str) {
        let (browser, folder, mut faults) = (&self.browser, std::env::var("BERTH_TEST_SCREENSHOTS").ok(), Vec::new());
        let weigh = "return performance.getEntries().reduce((sum, entry) => sum + (entry.transferSize ?? 0), 0)";
        let bytes = browser.script(weigh, Vec::new()).await.as_u64().unwrap();
        faults.extend((bytes > MOST_BYTES).then(|| format!("weighs {bytes} bytes")));
        browser.script(&self.axe, Vec::new()).await;
        for (width, scheme) in &VIEWS[..if folder.is_some() { 4 } else { 2 }] {
            browser.show_as(*width, scheme).await;
            let found: Vec<String> = serde_json::from_value(browser.script(FINDINGS, Vec::new()).await).unwrap();
            faults.extend(found.into_iter().map(|fault| format!("{width} px, {scheme}: {fault}")));
            if let Some(folder) = &folder {
                let page = label.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
                let file = format!("{width}-{scheme}-{}-{:03}{page:.40}.png", self.name, self.pages);
                std::fs::write(Path::new(folder).join(file), browser.screenshot().await).unwrap();
            }
        }
        faults.extend(browser.console_errors().await);
        self.faults.extend(faults.into_iter().map(|fault| format!("{label}: {fault}")));
        self.pages += 1;
    }

    pub fn finish(self, least_pages: usize) {
        assert!(self.faults.is_empty(), "{}", self.faults.join("\n"));
        assert!(self.pages >= least_pages, "only {} pages", self.pages);
    }
}

#[tokio::test]
#[ignore = "needs Chromium and axe-core"]
async fn each_sort_of_fault_is_found() {
    let site = Site::lab().await;
    let mut inspector = Inspector::start("spoilt", &site.url).await;
    inspector.browser.open(&site.student, "/").await;
    let spoil = "const wide = document.querySelector('main').appendChild(document.createElement('input'));
                 wide.style.width = '400px';
                 console.error('Planted');
                 for (const copy of [1, 2, 3]) await (await fetch(document.scripts[0].src + '?' + copy)).text();";
    inspector.browser.script(spoil, Vec::new()).await;
    inspector.inspect("/").await;
    for words in ["label at <input", "360 px, dark: scrolls sideways", "Planted", "weighs"] {
        assert!(inspector.faults.concat().contains(words), "{words}: {:?}", inspector.faults);
    }
}
