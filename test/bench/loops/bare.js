const { loop } = require('./loop');
const { serve } = require('./process');
const steps = require('./steps');

serve((message) => loop(message, steps));
