//! Letters beside the records around them.

use restante_core::{Failure, KafkaOrigin, Letter, Origin, Record};
use restante_engine::inspect::{Explanation, Timeline};
use restante_engine::{Error, Result};
use restante_ledger::Query;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Api, Request, Role, Route, not_found};

/// Tells what sets a cause's letters apart from healthy records, or else from their consumer's other letters.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Explain {
    /// The cause's id, or the beginning of it.
    pub id: String,
}

impl Request for Explain {
    type Reply = Explanation;
    const ROUTE: Route = Route::get("/causes/{id}/explain", Role::Viewer);

    fn about(&self) -> Option<String> {
        Some(Query::term("cause", &self.id))
    }

    fn answer(self, api: &Api<'_>) -> Result<Explanation> {
        api.engine.explainer().explain(&api.cause(&self.id)?.id, &api.scope()?)
    }
}

/// Lists each record of one key, and what became of it for each consumer.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ShowTimeline {
    pub key: String,
    /// It may be left out if the key's letters are all of one.
    pub topic: Option<String>,
}

impl Request for ShowTimeline {
    type Reply = Timeline;
    const ROUTE: Route = Route::get("/timeline", Role::Viewer);
    const IS_LONG: bool = true;

    fn about(&self) -> Option<String> {
        Some(
            Query::term("key", &self.key)
                + &self
                    .topic
                    .iter()
                    .filter(|topic| !topic.is_empty())
                    .map(|topic| format!(" {}", Query::term("topic", topic)))
                    .collect::<String>(),
        )
    }

    fn answer(self, api: &Api<'_>) -> Result<Timeline> {
        let (of_key, scope) = (Query::term("key", &self.key), api.scope()?);
        let topic =
            self.topic.filter(|topic| !topic.is_empty()).map_or_else(|| only_topic(api, &of_key), Ok)?;
        let of_topic = Query::term("topic", &topic);
        let selected = api.select(&format!("{of_key} {of_topic}"))?;
        let newest =
            |query: &Query| -> Result<_> { Ok(api.engine.ledger.letters().page(query, None, 1)?.0.pop()) };
        let example = match newest(&selected)?.or(newest(&api.select(&of_topic)?)?) {
            Some(letter) => letter,
            // Others may read only the topics that Restante has to do with.
            None if api.caller.has(Role::Admin) && scope.is_empty() => {
                let mut letter = Letter::new("", Record::default(), Failure::new(""));
                let mut origin = KafkaOrigin::default();
                origin.topic = Some(topic);
                letter.origin = Some(Origin::Kafka(origin));
                letter
            }
            None => return Err(not_found(format!("no letter is of the topic `{topic}`"))),
        };
        let mut timeline =
            api.engine.timelines().of(&self.key, &example, (&selected, &scope), api.is_masked())?;
        let healthy =
            timeline.items.iter_mut().filter(|item| item.consumers.iter().all(|one| one.letter.is_none()));
        healthy.filter(|_| !api.caller.has(Role::Operator)).for_each(|item| item.value = None);
        Ok(timeline)
    }
}

fn only_topic(api: &Api<'_>, query: &str) -> Result<String> {
    let counts = api.engine.ledger.counts().by(&api.select(query)?, "topic", Some(10))?;
    match &Vec::from_iter(counts.iter().filter_map(|count| count.value.as_str()))[..] {
        [only] => Ok((*only).into()),
        [] => Err(Error::Usage("no letter of a topic has this key, so name the topic".into())),
        several => {
            Err(Error::Usage(format!("name the topic, since this key has letters of {}", several.join(", "))))
        }
    }
}
