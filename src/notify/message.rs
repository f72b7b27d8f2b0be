//! A letter as a MIME message, with a text and an HTML part.

use askama::Template;
use lettre::Message;
use lettre::message::{Attachment, Mailbox, MultiPart};

use super::Letter;
use crate::config::Site;

#[derive(Template)]
#[template(path = "mail/letter.txt")]
struct Text<'a> {
    site: &'a Site,
    letter: &'a Letter,
}

#[derive(Template)]
#[template(path = "mail/letter.html")]
struct Html<'a> {
    site: &'a Site,
    letter: &'a Letter,
}

/// `stamp` is the same on every attempt, so that a mailbox can drop a repeat.
pub fn build(site: &Site, from: &Mailbox, to: Mailbox, stamp: &str, letter: &Letter) -> anyhow::Result<Message> {
    let (domain, recipient) = (from.email.domain(), to.email.to_string());
    let sender = Mailbox::new(from.name.clone().or_else(|| Some(site.name.clone())), from.email.clone());
    let mut message = Message::builder().from(sender).to(to).subject(&letter.subject);
    message = message.message_id(Some(format!("<berth.{stamp}@{domain}>")));
    if let Some(request) = letter.thread {
        let thread = format!("<berth.request.{request}@{domain}>");
        message = message.in_reply_to(thread.clone()).references(thread);
    }
    let parts = MultiPart::alternative_plain_html(Text { site, letter }.render()?, Html { site, letter }.render()?);
    let Some(invitation) = &letter.invitation else { return Ok(message.multipart(parts)?) };
    let media_type = format!("text/calendar; charset=utf-8; method={}", invitation.method()).parse()?;
    let file = Attachment::new("reservation.ics".into())
        .body(invitation.render(site, from.email.as_ref(), &recipient), media_type);
    Ok(message.multipart(MultiPart::mixed().multipart(parts).singlepart(file))?)
}
