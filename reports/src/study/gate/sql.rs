//! Canonical spellings of a transform's SQL. Spacing, comments, backticks and letter case outside strings do not count.

use sqlparser::dialect::GenericDialect;
use sqlparser::tokenizer::{Token, Tokenizer};

pub(super) fn normalize_expression(text: &str) -> String {
    strip_parentheses(&tokenize(text)).join(" ")
}

/// The items of the projection, sorted.
pub(super) fn normalize_projection(text: &str) -> String {
    // YAML reads a leading `*` as an alias, so files escape it.
    let tokens = tokenize(text.trim().trim_start_matches('\\'));
    let mut depth = 0;
    let mut items = vec![Vec::new()];
    for token in tokens {
        depth += get_depth_change(&token);
        match items.last_mut() {
            Some(item) if token != "," || depth > 0 => item.push(token),
            _ => items.push(Vec::new()),
        }
    }
    let mut items: Vec<_> = items.iter().map(|item| normalize_item(item)).collect();
    items.sort();
    items.join(", ")
}

fn normalize_item(tokens: &[String]) -> String {
    match tokens {
        [expression @ .., keyword, alias] if keyword == "as" => {
            let expression = strip_parentheses(expression).join(" ");
            if expression == *alias {
                expression
            } else {
                format!("{expression} as {alias}")
            }
        }
        _ => tokens.join(" "),
    }
}

/// Text that is not SQL is one token, and so is compared as written.
fn tokenize(text: &str) -> Vec<String> {
    let Ok(tokens) = Tokenizer::new(&GenericDialect, text).with_unescape(false).tokenize() else {
        return vec![text.to_owned()];
    };
    let format_token = |token| match token {
        Token::Whitespace(_) => None,
        Token::Word(word) if word.quote_style != Some('"') => Some(word.value.to_lowercase()),
        other => Some(other.to_string()),
    };
    tokens.into_iter().filter_map(format_token).collect()
}

/// Removes the parentheses that enclose all of `tokens`.
fn strip_parentheses(tokens: &[String]) -> &[String] {
    match tokens {
        [open, inner @ .., close] if open == "(" && close == ")" && is_balanced(inner) => strip_parentheses(inner),
        _ => tokens,
    }
}

fn is_balanced(tokens: &[String]) -> bool {
    let mut depth = 0;
    for token in tokens {
        depth += get_depth_change(token);
        if depth < 0 {
            return false;
        }
    }
    depth == 0
}

fn get_depth_change(token: &str) -> i32 {
    match token {
        "(" | "[" => 1,
        ")" | "]" => -1,
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spelling_and_item_order_do_not_count() {
        let expected = normalize_projection("id, UPPER(note) AS note, IF(a <> 1, b, c) AS d, *");

        assert_eq!(
            normalize_projection(r"\*, `id` as id, (if(a!=1,b,c)) as d, upper( `note` ) as note"),
            expected
        );
    }

    #[test]
    fn strings_and_grouping_count() {
        assert_ne!(
            normalize_expression("note = 'a b'"),
            normalize_expression("note = 'A b'")
        );
        assert_ne!(
            normalize_expression("(a + b) * (c + d)"),
            normalize_expression("a + b * c + d")
        );
        assert_ne!(
            normalize_projection("IF(a, b, c) AS d"),
            normalize_projection("IF(a, c, b) AS d")
        );
    }
}
