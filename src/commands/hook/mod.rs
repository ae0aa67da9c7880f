//! The stop hook of coding agents: its installation, each agent's protocol, and the commits of an agent's turn.

mod install;
mod protocol;
mod turn;

pub use self::install::{Agent, install_hook};
pub use self::protocol::StopEvent;
pub use self::turn::{find_turn_base, record_passing_turn};
