//! Which metrics a derived one builds on, and an order in which all can be worked out.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

/// The metrics that a jq expression names, as `.name`, `."name"` or `.["name"]`.
pub(super) fn inputs(code: &str) -> Vec<String> {
    // The first three ways pass over a comment, a plain string, and a key of something other than the input.
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"#.*|"(?:[^"\\]|\\[^(])*"|[\w\])}](?:\.\w+)+|\.(?:\[?"(\w+)"|([A-Za-z_]\w*))"#)
            .expect("the pattern is a constant")
    });
    let names = TOKEN.captures_iter(code).filter_map(|found| found.get(1).or(found.get(2)));
    names.map(|name| name.as_str().into()).collect()
}

/// The metrics, each after its inputs.
pub(super) fn of(inputs: &BTreeMap<&str, &[String]>) -> Result<Vec<String>, String> {
    for (name, needed) in inputs {
        if let Some(unknown) = needed.iter().find(|input| !inputs.contains_key(input.as_str())) {
            return Err(format!("{name} is derived from {unknown}, which is no metric of this schema"));
        }
    }
    let (mut order, mut waiting) = (Vec::new(), inputs.clone());
    while let Some(first) = waiting.keys().next().copied() {
        // Walks from input to input until one is ready. Meeting a metric twice is a cycle.
        let (mut path, mut last) = (Vec::new(), first);
        while let Some(input) = inputs[last].iter().find(|input| waiting.contains_key(input.as_str())) {
            path.push(last);
            last = input;
            if let Some(start) = path.iter().position(|earlier| *earlier == last) {
                return Err(format!(
                    "derived metrics form a cycle: {} needs {last}",
                    path[start..].join(" needs ")
                ));
            }
        }
        waiting.remove(last);
        order.push(last.into());
    }
    Ok(order)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_keys_of_the_input_are_inputs() {
        let code = r#"{x: .a} as $o | $o.x + 1.5e3 + (.["b"] * ."c") # .d
                      | if .e_2 then "see .f" else "\(.g)" end"#;
        assert_eq!(inputs(code), ["a", "b", "c", "e_2", "g"]);
    }
}
