//! Mail. It is written to the outbox in the transaction that causes it, and sent later.

mod audience;
mod message;
mod outbox;
mod sender;

pub use audience::{Audience, Notice};
pub use outbox::{Letter, MailHealth, Stored, enqueue, health, list, retry_now};
pub use sender::Sender;
