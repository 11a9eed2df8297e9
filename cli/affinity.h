// The CPUs that the command runs on, in spite of bindings that are meant for other programs.
#pragma once

// Call it first in main. It undoes libgomp's binding of this thread under OMP_PROC_BIND or
// OMP_PLACES: the solver's threads are not OpenMP's, and would all inherit that one place.
void affinity_restore(void);
