import { defineTool, ToolError } from 'perdure';
import { z } from 'zod';

/** Cars are aged from here and not from today, so that a quote stays the same until the rates change. */
const RATE_YEAR = 2027;
const OLDEST_CAR = 30;
const YOUNGEST_DRIVER = 18;
const BASE_MONTHLY_USD = 80;

const PREMIUM_MAKES = ['audi', 'bmw', 'lexus', 'mercedes', 'porsche', 'rivian', 'tesla'];
const SPORTS_MODELS = ['911', 'camaro', 'corvette', 'm3', 'mustang', 'supra'];

const vehicleAndDriver = z.object({
  make: z.string().min(1).describe('Such as "Toyota".'),
  model: z.string().min(1).describe('Such as "Corolla", without the make or the trim.'),
  year: z.int().describe('The model year.'),
  mileage: z.int().nonnegative().describe('The odometer reading, in miles.'),
  driver_age: z.int().max(120).describe("The main driver's age, in years."),
});

export function monthlyPremium(input: z.infer<typeof vehicleAndDriver>): number {
  const { make, model, year, mileage, driver_age: age } = input;
  const carAge = RATE_YEAR - year;
  if (age < YOUNGEST_DRIVER) throw new ToolError(`The main driver must be at least ${YOUNGEST_DRIVER}.`);
  if (carAge > OLDEST_CAR) throw new ToolError(`We do not cover cars above ${OLDEST_CAR} years old.`);
  if (carAge < -1) throw new ToolError(`There are no ${year} models yet.`);

  const isAmong = (names: string[], given: string): boolean =>
    given.split(/\W+/).some((word) => names.includes(word.toLowerCase()));
  const factors = [
    age < 21 ? 2 : age < 25 ? 1.5 : age < 70 ? 1 : 1.25,
    // A newer car costs more to replace, and a worn one breaks down more.
    Math.max(0.7, 1.3 - 0.04 * carAge),
    1 + Math.min(mileage, 200_000) / 1_000_000,
    isAmong(PREMIUM_MAKES, make) ? 1.35 : 1,
    isAmong(SPORTS_MODELS, model) ? 1.4 : 1,
  ];
  const cents = factors.reduce((price, factor) => price * factor, BASE_MONTHLY_USD * 100);
  // Binary fractions would tip an exact half cent either way.
  return Math.round(Number(cents.toPrecision(12))) / 100;
}

export const getQuote = defineTool({
  name: 'get_quote',
  description:
    'Price the Standard plan for one car. Call it once the customer has given all five facts; never guess one.',
  input: vehicleAndDriver,
  effect: 'read',
  run: (input) => ({ monthly_premium_usd: monthlyPremium(input) }),
});
