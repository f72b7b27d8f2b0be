//! Mail and webhooks. Each is written to an outbox in the transaction that causes it, and sent later.

mod audience;
mod invitation;
pub mod message;
mod outbox;
mod sender;

mod share_notice;
pub mod webhooks;

pub use audience::{Audience, Notice, admins};
pub use invitation::{empty_calendar, uid};
pub use outbox::{Letter, MailHealth, Sort, Stored, enqueue, health, list, purge_old, retry_now};
pub use sender::Sender;
pub use share_notice::ShareNotice;
