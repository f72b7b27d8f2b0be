//! Mail. It is written to the outbox in the transaction that causes it, and sent later.

mod audience;
mod invitation;
mod message;
mod outbox;
mod sender;

mod share_notice;

pub use audience::{Audience, Notice, admins};
pub use invitation::{empty_calendar, uid};
pub use outbox::{Letter, MailHealth, Stored, enqueue, health, list, retry_now};
pub use sender::Sender;
pub use share_notice::ShareNotice;
