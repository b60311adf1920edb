// Busy in the standard library's collections, for tests of Rust's stacks and names.

use std::collections::BTreeMap;

struct Ledger {
    entries: BTreeMap<u64, String>,
}

impl Ledger {
    #[inline(never)]
    fn book(&mut self, round: u64) {
        self.entries.insert(round.wrapping_mul(2654435761) % 50_000, format!("entry {}", round));
    }
}

fn main() {
    println!("ready");
    let mut ledger = Ledger { entries: BTreeMap::new() };
    for round in 0.. {
        ledger.book(round);
    }
}
