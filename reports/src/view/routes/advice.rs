//! One sentence about a route, which follows from the table alone.

use std::cmp::Reverse;

use super::{Correctness, FigureColumn, RouteRow};

pub(super) fn advise(row: &RouteRow, all_rows: &[RouteRow], columns: &[FigureColumn]) -> String {
    let find_scenarios = |result| {
        let scenarios = row.list_scenarios_with(result);
        (!scenarios.is_empty()).then(|| join_words(&scenarios))
    };
    if let Some(scenarios) = find_scenarios(Some(Correctness::Wrong)) {
        format!("Avoid it if your workload resembles {scenarios}, where it left wrong rows.")
    } else if let Some(scenarios) = find_scenarios(Some(Correctness::Stops)) {
        format!("Use it only if an operator can intervene, since it stopped in {scenarios}.")
    } else if let Some(scenarios) = find_scenarios(Some(Correctness::Transient)) {
        format!("Use it only if readers tolerate a wrong state for a while, as in {scenarios}.")
    } else if let Some(scenarios) = find_scenarios(Some(Correctness::Undecided)) {
        format!("Do not choose it yet: {scenarios} decided nothing, for the reason given below.")
    } else if let Some(scenarios) = find_scenarios(None) {
        format!("It was right wherever it ran, but it cannot run {scenarios} as given.")
    } else {
        advise_by_figures(row, all_rows, columns)
    }
}

/// Only routes that were always right compete.
fn advise_by_figures(row: &RouteRow, all_rows: &[RouteRow], columns: &[FigureColumn]) -> String {
    let rivals = Vec::from_iter(
        all_rows
            .iter()
            .filter(|rival| rival.name != row.name && rival.is_always_right()),
    );
    if rivals.is_empty() {
        return "Use it: it is the only route that was right in every scenario.".to_owned();
    }
    if row.figures.iter().all(Option::is_none) {
        return "It was always right, but these runs give it no speed to compare.".to_owned();
    }
    let list_advantages = |first: &RouteRow, second: &RouteRow| {
        let figure_pairs = columns.iter().zip(first.figures.iter().zip(&second.figures));
        let advantages = figure_pairs.filter(|(column, figures)| match figures {
            (Some(first), Some(second)) => column.is_clearly_better(*first, *second),
            _ => false,
        });
        Vec::from_iter(advantages.map(|(column, _)| column.get_title()))
    };
    let better_rivals = rivals
        .into_iter()
        .filter(|rival| !list_advantages(rival, row).is_empty());
    // A rival that this route beats on no figure comes first.
    let rank_rival = |rival: &&RouteRow| {
        (
            list_advantages(row, rival).len(),
            Reverse(list_advantages(rival, row).len()),
        )
    };
    let Some(rival) = better_rivals.min_by_key(rank_rival) else {
        return "Use it: it was always right, and no equally right route has a clearly better figure.".to_owned();
    };
    let rival_advantages = join_words(&list_advantages(rival, row));
    match &list_advantages(row, rival)[..] {
        [] => format!(
            "It was always right, but so was {}, with a better {rival_advantages}.",
            rival.name
        ),
        own_advantages => format!(
            "It was always right; choose it for its {}, or {} for its {rival_advantages}.",
            join_words(own_advantages),
            rival.name
        ),
    }
}

/// `a, b and c`.
pub(super) fn join_words(words: &[&str]) -> String {
    match words {
        [earlier @ .., last] if !earlier.is_empty() => format!("{} and {last}", earlier.join(", ")),
        _ => words.concat(),
    }
}
