// A library for loader.c. NAME is its function's name, so that two builds differ in nothing else.

#include "work.h"

#ifndef NAME
#define NAME plugin_work
#endif

FRAME static void NAME(void) { SPIN(100000000); }

FRAME void run_plugin(void) { NAME(); }
