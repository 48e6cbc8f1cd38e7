//! The order in which sides take their turns.

use crate::script::Rng;

/// Random orders, each followed by its reverse. Over such a pair every side has the same mean
/// position, so a steady drift cancels; and nothing periodic can keep favouring one side.
#[derive(Debug)]
pub struct TurnOrder {
    rng: Rng,
    reversed: Option<Vec<usize>>,
}

impl TurnOrder {
    pub fn new(rng: Rng) -> Self {
        Self { rng, reversed: None }
    }

    /// A sequence that is independent of this one.
    pub fn fork(&mut self) -> Self {
        Self::new(Rng::seeded(self.rng.next_u64()))
    }

    pub fn draw(&mut self, sides: &[usize]) -> Vec<usize> {
        if let Some(order) = self.reversed.take() {
            return order;
        }
        let mut order = sides.to_vec();
        for last in (1..order.len()).rev() {
            order.swap(last, self.rng.up_to(last as u64) as usize);
        }
        self.reversed = Some(order.iter().rev().copied().collect());
        order
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_order_occurs_and_is_followed_by_its_reverse() {
        let mut order = TurnOrder::new(Rng::seeded(1));
        let pair = |_| {
            let (first, second) = (order.draw(&[0, 1, 2]), order.draw(&[0, 1, 2]));
            assert!(first.iter().eq(second.iter().rev()));
            first
        };
        assert_eq!((0..100).map(pair).collect::<BTreeSet<_>>().len(), 6);
    }
}
