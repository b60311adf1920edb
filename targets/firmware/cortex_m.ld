ENTRY(reset_handler)

MEMORY {
  FLASH (rx) : ORIGIN = 0, LENGTH = 256K
  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 64K
}

SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
  .note.gnu.build-id : { *(.note.gnu.build-id) } > FLASH
  .data : { *(.data*) } > RAM
  .bss : { _sbss = .; *(.bss*) . = ALIGN(4); _ebss = .; } > RAM
  _estack = ORIGIN(RAM) + LENGTH(RAM);
}
