// Every page also works without scripts.

import "./colours.js";
import "./columns.js";
import "./forms.js";
import "./graph.js";
import "./keys.js";
import "./notes.js";
