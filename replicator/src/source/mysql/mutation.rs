//! Damage for the fuzz tests. They are seeded; `PROPTEST_CASES` makes them longer.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

pub fn config() -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").map_or(3000, |cases| cases.parse().unwrap());
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

#[derive(Clone, Debug)]
pub enum Mutation<T> {
    Replace(Index, T),
    Insert(Index, T),
    Remove(Index),
    Cut(Index),
    /// Repeats the stretch between two places.
    Repeat(Index, Index),
}

pub fn mutations<T: Clone + std::fmt::Debug>(
    item: impl Strategy<Value = T> + Clone,
) -> impl Strategy<Value = Vec<Mutation<T>>> {
    let one = prop_oneof![
        8 => (any::<Index>(), item.clone()).prop_map(|(at, item)| Mutation::Replace(at, item)),
        2 => (any::<Index>(), item).prop_map(|(at, item)| Mutation::Insert(at, item)),
        2 => any::<Index>().prop_map(Mutation::Remove),
        1 => any::<Index>().prop_map(Mutation::Cut),
        1 => any::<(Index, Index)>().prop_map(|(from, to)| Mutation::Repeat(from, to)),
    ];
    prop::collection::vec(one, 1..6)
}

pub fn mutated<T: Clone>(original: &[T], mutations: &[Mutation<T>]) -> Vec<T> {
    let mut items = original.to_vec();
    for mutation in mutations {
        let place = |at: &Index| at.index(items.len());
        match mutation {
            _ if items.is_empty() => break,
            Mutation::Replace(at, item) => *at.get_mut(&mut items) = item.clone(),
            Mutation::Insert(at, item) => items.insert(place(at), item.clone()),
            Mutation::Remove(at) => drop(items.remove(place(at))),
            Mutation::Cut(at) => items.truncate(place(at)),
            Mutation::Repeat(a, b) => {
                let (from, to) = (place(a).min(place(b)), place(a).max(place(b)));
                items = [&items[..to], &items[from..]].concat();
            }
        }
    }
    items
}
