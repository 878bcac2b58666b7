//! jq filters that can see nothing but their input. They have no limit of time or memory: run those that an
//! operator types in a child process.

use jaq_core::data::JustLut;
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Vars};
use jaq_json::{Val, read};
use serde::de::IgnoredAny;
use serde_json::Value;

/// jaq's parser recurses without a limit of its own.
const MAX_DEPTH: usize = 128;

pub struct Filter(jaq_core::Filter<JustLut<Val>>);

impl Filter {
    pub fn compile(code: &str) -> Result<Self, String> {
        Self::compile_with(code, &[])
    }

    /// With variables such as `$file`, whose values [`Self::transform_with`] takes.
    pub fn compile_with(code: &str, variables: &[&'static str]) -> Result<Self, String> {
        let definitions = jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs());
        let functions = jaq_core::funs()
            .chain(jaq_std::funs())
            .chain(jaq_json::funs())
            .filter(|(name, ..)| *name != "env");
        let arena = Arena::default();
        let modules = Loader::new(definitions).load(&arena, File { code, path: () }).map_err(|errors| {
            let reasons = errors.into_iter().flat_map(|(_, error)| syntax_errors(error));
            reasons.collect::<Vec<_>>().join("; ")
        })?;
        load::import(&modules, |_| Err(String::new())).map_err(|_| "a fix reads no files")?;
        let filter = Compiler::default()
            .with_funs(functions)
            .with_global_vars(variables.iter().copied())
            .compile(modules)
            .map_err(|errors| {
                let undefined = errors.into_iter().flat_map(|(_, undefined)| undefined);
                undefined.map(|(name, _)| format!("`{name}` is not defined")).collect::<Vec<_>>().join("; ")
            })?;
        Ok(Self(filter))
    }

    /// Filters JSON as JSON, and other text as one string. Null bytes are JSON's null, in and out.
    /// What the filter leaves equal keeps its bytes.
    pub fn apply(&self, bytes: Option<&[u8]>) -> Result<Option<Vec<u8>>, String> {
        self.fix(bytes, false)
    }

    /// The same, but a key such as `17` is text that happens to be JSON, so a string in its place gets no quotes.
    pub fn apply_to_key(&self, bytes: Option<&[u8]>) -> Result<Option<Vec<u8>>, String> {
        self.fix(bytes, !matches!(bytes.unwrap_or_default().trim_ascii_start(), [b'"' | b'{' | b'[', ..]))
    }

    fn fix(&self, bytes: Option<&[u8]>, is_bare: bool) -> Result<Option<Vec<u8>>, String> {
        let text = bytes.map(str::from_utf8).transpose().map_err(|_| "it is neither JSON nor UTF-8 text")?;
        let is_json = text.is_some_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok());
        let input = match text {
            Some(json) if is_json && depth(json) > MAX_DEPTH => {
                return Err(format!("its JSON nests deeper than {MAX_DEPTH}"));
            }
            Some(json) if is_json => {
                read::parse_single(json.as_bytes()).map_err(|error| error.to_string())?
            }
            Some(text) => Val::from(text.to_owned()),
            None => Val::Null,
        };
        let before = input.to_string();
        let output = self
            .run(input.clone(), "fix", &[])
            .and_then(|output| output.ok_or_else(|| "the fix gave no result".into()))
            .map_err(|error| if is_json { error } else { format!("it is not JSON, and as text: {error}") })?;
        let output = in_order_of(&input, output);
        let json = output.to_string();
        Ok(match output {
            _ if json == before => bytes.map(<[u8]>::to_vec),
            Val::Null => return Err("the fix gave null".into()),
            Val::TStr(text) | Val::BStr(text) if is_bare || !is_json => Some(text.to_vec()),
            _ if serde_json::from_str::<IgnoredAny>(&json).is_err() => {
                return Err("the fix gave what JSON cannot hold".into());
            }
            _ => Some(json.into_bytes()),
        })
    }

    /// Filters valid JSON, as a pipeline does: no result drops the record.
    pub fn transform(&self, json: &str) -> Result<Option<String>, String> {
        self.transform_with(json, &[])
    }

    pub fn transform_with(&self, json: &str, values: &[Value]) -> Result<Option<String>, String> {
        if depth(json) > MAX_DEPTH {
            return Err(format!("its JSON nests deeper than {MAX_DEPTH}"));
        }
        let input = read::parse_single(json.as_bytes()).map_err(|error| error.to_string())?;
        let output = match self.run(input.clone(), "filter", values)? {
            None => return Ok(None),
            Some(Val::Null) => return Err("the filter gave null".into()),
            Some(output) => in_order_of(&input, output).to_string(),
        };
        serde_json::from_str::<IgnoredAny>(&output).map_err(|_| "the filter gave what JSON cannot hold")?;
        Ok(Some(output))
    }

    fn run(&self, input: Val, role: &str, values: &[Value]) -> Result<Option<Val>, String> {
        let values = values.iter().map(|value| match value {
            Value::Null => Val::Null,
            other => read::parse_single(other.to_string().as_bytes()).unwrap_or(Val::Null),
        });
        let mut outputs =
            self.0.id.run((Ctx::<JustLut<Val>>::new(&self.0.lut, Vars::new(values)), input)).map(|output| {
                output.map_err(|exception| {
                    exception
                        .get_err()
                        .map_or_else(|_| format!("the {role} halted"), |error| error.to_string())
                })
            });
        let first = outputs.next().transpose()?;
        match outputs.next() {
            None => Ok(first),
            Some(second) => second.and(Err(format!("the {role} gave more than one result"))),
        }
    }
}

/// jaq's `del` moves an object's last key into the gap. This puts the keys back in the input's order.
fn in_order_of(input: &Val, output: Val) -> Val {
    match (input, &output) {
        (Val::Obj(before), Val::Obj(after)) => {
            let kept = before
                .iter()
                .filter_map(|(key, old)| Some((key.clone(), in_order_of(old, after.get(key)?.clone()))));
            let added = after.iter().filter(|(key, _)| !before.contains_key(*key));
            Val::obj(kept.chain(added.map(|(key, value)| (key.clone(), value.clone()))).collect())
        }
        (Val::Arr(before), Val::Arr(after)) => {
            let model = |index: usize| before.get(index).unwrap_or(&Val::Null);
            after.iter().enumerate().map(|(index, item)| in_order_of(model(index), item.clone())).collect()
        }
        _ => output,
    }
}

fn syntax_errors(error: load::Error<&str>) -> Vec<String> {
    let expected = |what: &str, found: &str| match found {
        "" => format!("expected {what} at the end"),
        _ => format!("expected {what} at `{found}`"),
    };
    match error {
        load::Error::Io(errors) => errors
            .iter()
            .map(|(path, _)| format!("`{path}` cannot be loaded: a fix reads no files"))
            .collect(),
        load::Error::Lex(errors) => {
            errors.iter().map(|(what, found)| expected(what.as_str(), found)).collect()
        }
        load::Error::Parse(errors) => {
            errors.iter().map(|(what, found)| expected(what.as_str(), found)).collect()
        }
    }
}

/// How deeply valid JSON nests.
fn depth(json: &str) -> usize {
    let (mut depth, mut deepest, mut quoted, mut escaped) = (0, 0, false, false);
    for byte in json.bytes() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => quoted = !quoted,
            b'[' | b'{' if !quoted => depth += 1,
            b']' | b'}' if !quoted => depth -= 1,
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fix(code: &str, value: &[u8]) -> Result<String, String> {
        Ok(String::from_utf8(Filter::compile(code)?.apply(Some(value))?.unwrap()).unwrap())
    }

    #[test]
    fn untouched_fields_keep_their_order_and_digits() {
        let value = br#"{"z":9007199254740993,"amt":1.10,"big":1e400,"status":"pending","a":[]}"#;
        let fixed = r#"{"z":9007199254740993,"amt":1.10,"big":1e400,"status":"PENDING","a":[]}"#;
        assert_eq!(fix(".status |= ascii_upcase", value).unwrap(), fixed);
        let without = r#"{"amt":1.10,"big":1e400,"status":"pending","a":[]}"#;
        assert_eq!(fix("del(.z)", value).unwrap(), without);
    }

    #[test]
    fn a_value_that_stays_equal_keeps_its_bytes() {
        assert_eq!(fix(".a = 1", b"{ \"a\": 1 }\n").unwrap(), "{ \"a\": 1 }\n");
        assert_eq!(Filter::compile(".").unwrap().apply(None), Ok(None));
    }

    #[test]
    fn other_text_is_one_string() {
        assert_eq!(fix(r#". + "}""#, br#"{"a":1"#).unwrap(), r#"{"a":1}"#);
        assert_eq!(fix("{line: .}", b"a b").unwrap(), r#"{"line":"a b"}"#);
    }

    #[test]
    fn a_key_gets_quotes_only_if_it_had_some() {
        let filter = Filter::compile(r#""o-\(.)""#).unwrap();
        for (key, fixed) in [("17", "o-17"), ("true", "o-true"), ("a", "o-a"), (r#""a""#, r#""o-a""#)] {
            assert_eq!(filter.apply_to_key(Some(key.as_bytes())), Ok(Some(fixed.into())));
        }
    }

    #[test]
    fn what_cannot_work_is_an_error() {
        let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
        for (code, value, reason) in [
            (".a = 1", &b"\0\0\0\0\x2a\xff"[..], "neither JSON nor UTF-8"),
            (".a = 1", b"text", "not JSON"),
            (".", deep.as_bytes(), "nests deeper"),
            (".typo", b"{}", "gave null"),
            (".[]", b"[1,2]", "more than one"),
            ("empty", b"1", "no result"),
            ("nan", b"1", "cannot hold"),
            ("halt", b"1", "halted"),
            ("env", b"1", "`env` is not defined"),
            ("$ENV", b"1", "`$ENV` is not defined"),
            ("import \"secret\" as $s; $s", b"1", "reads no files"),
            (".a |", b"1", "expected"),
        ] {
            let error = fix(code, value).unwrap_err();
            assert!(error.contains(reason), "{code}: {error}");
        }
    }
}
