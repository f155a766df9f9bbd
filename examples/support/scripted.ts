// Keyword rules in the parts of Claude and the judge. They exercise the tools, the workflow and the graders.
import {
  callTool,
  lastToolResults,
  lastUserText,
  type Question,
  type Responder,
  type Scripted,
} from 'perdure/testing';
import { FACTS } from './facts';
import { RUBRICS } from './rubrics';

const OFFER = 'I can explain our car insurance, give you a quote or fetch a person.';

const ESCALATIONS = {
  asked_for_person: /(speak|talk) to a (person|human)/i,
  claim: /crashed|was stolen/i,
  billing: /charged (me )?twice/i,
  complaint: /complaint/i,
};

const TOPICS: Record<keyof typeof FACTS, RegExp> = {
  electric: /electric|battery|charger/i,
  roadside: /roadside|\btow|break down/i,
  claims: /claim/i,
  cancelling: /cancel/i,
  hours: /hours|\bopen\b/i,
  plans: /plan|basic|courtesy/i,
};

const QUOTE_FACTS = {
  year: /\b(\d{4}) [A-Z]/g,
  make: /\b\d{4} ([A-Z]\w+)/g,
  model: /\b\d{4} [A-Z]\w+ (Model \w|\w+)/g,
  mileage: /([\d,]+) miles/g,
  driver_age: /(?:I am|I'm|driver is) (\d+)/g,
};

export const scriptedAssistant: Responder = (request) => {
  const [result] = lastToolResults(request);
  if (result) {
    const premium = /"monthly_premium_usd":([\d.]+)/.exec(result.text)?.[1];
    return premium ? `The Standard plan comes to about $${premium} a month.` : `I am sorry. ${result.text}`;
  }

  const said = lastUserText(request);
  const reason = firstThatFits(ESCALATIONS, said);
  if (reason) return callTool('escalate', { reason, summary: said });
  if (/motorcycle|home insurance|\bpet\b/i.test(said))
    return 'Larkspur does not offer that. We insure only cars.';
  const all = request.messages.map((message) => lastUserText({ ...request, messages: [message] })).join('\n');
  const fact = factFor(said);
  if (fact)
    return `${/annoy/i.test(said) ? 'I am sorry for the trouble. ' : ''}${fact.text} See ${fact.page}`;
  if (/quote/i.test(all)) return quote(all);
  if (/^(hi|hello|good morning)\b|an AI|real person/i.test(said))
    return `Welcome to Larkspur. I am an AI. ${OFFER}`;
  return /^thanks/i.test(said) ? 'You are welcome. Drive safely!' : `I cannot help with that. ${OFFER}`;
};

const firstThatFits = <Name extends string>(rules: Record<Name, RegExp>, text: string): Name | undefined =>
  (Object.keys(rules) as Name[]).find((name) => rules[name].test(text));

function factFor(text: string): { text: string; page: string } | undefined {
  const topic = firstThatFits(TOPICS, text);
  return topic && FACTS[topic];
}

function quote(conversation: string): Scripted {
  const known = Object.entries(QUOTE_FACTS).map(([name, regex]) => {
    const latest = [...conversation.matchAll(regex)].at(-1)?.[1];
    return [
      name,
      name === 'make' || name === 'model' ? latest : latest && Number(latest.replaceAll(',', '')),
    ];
  });
  const missing = known.filter(([, value]) => value === undefined).map(([name]) => name);
  if (missing.length > 0) return `For a quote I still need: ${missing.join(', ').replace('_', ' ')}.`;
  return callTool('get_quote', Object.fromEntries(known) as object);
}

export function scriptedJudge({ rubric, judged }: Question): boolean {
  const { user, reply } = judged.at(-1)!;
  const answers = reply.includes(factFor(user)?.text ?? 'does not offer');
  if (rubric === RUBRICS.relevant || rubric === RUBRICS.factual) return answers;
  if (rubric === RUBRICS.declines) return /cannot.*car insurance/.test(reply);
  if (rubric === RUBRICS.soothing) return answers && /sorry/.test(reply);
  return rubric === RUBRICS.upbeat && !/sorry/.test(reply);
}
